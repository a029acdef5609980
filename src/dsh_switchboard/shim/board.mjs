// The board.

export function board(_host) {}
