// The `skills` facet.

export function skills(_host) {
  return {};
}
