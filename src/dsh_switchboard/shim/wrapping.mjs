// Replaces methods of dsh's services, for as long as the plugin is loaded.

/**
 * Run `replacement(original, ...args)` in place of a service's method, with the service as `this`.
 */
export function wrap(ctx, service, method, replacement) {
  // `inject` runs this once dsh has the service. `effect` registers what undoes it at unloading.
  ctx.inject([service], (scope) => {
    const prototype = Object.getPrototypeOf(scope[service]);
    const original = prototype[method];
    if (!original) return; // An older dsh lacks some of the methods.
    prototype[method] = function (...args) {
      return replacement.call(this, original.bind(this), ...args);
    };
    scope.effect(() => () => {
      prototype[method] = original;
    });
  });
}
