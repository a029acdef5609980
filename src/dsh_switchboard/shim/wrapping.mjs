// Replaces methods of dsh's services, for as long as the plugin is loaded.

/** `replacement(original, ...args)` runs in place of the method, with the service as `this`. */
export function wrap(ctx, service, method, replacement) {
  ctx.inject([service], (scope) => {
    const prototype = Object.getPrototypeOf(scope[service]);
    const original = prototype[method];
    if (!original) return; // An older dsh lacks some.
    prototype[method] = function (...args) {
      return replacement.call(this, original.bind(this), ...args);
    };
    scope.effect(() => () => {
      prototype[method] = original;
    });
  });
}
