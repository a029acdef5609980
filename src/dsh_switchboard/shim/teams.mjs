// The `teams` facet.

export function teams(_host) {
  return {};
}
