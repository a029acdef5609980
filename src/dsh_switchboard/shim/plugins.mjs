// The `plugins` facet.

export function plugins(_host) {
  return {};
}
