// The `models` facet.

export function models(_host) {
  return {};
}
