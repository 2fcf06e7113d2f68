/**
 * `text + piece`, for text that grows a token at a time. V8 keeps such a sum as a tree, at about ten times the size of
 * its characters. Joining makes it flat again, each time it has grown by a share of itself, so the cost stays linear.
 */
export function append(text: string, piece: string): string {
  const step = Math.max(8, 28 - Math.clz32(text.length));
  return (text.length + piece.length) >> step === text.length >> step ? text + piece : [text, piece].join('');
}
