// The `agents` facet.

export function agents(_host) {
  return {};
}
