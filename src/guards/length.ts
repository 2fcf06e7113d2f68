/** Whether `text` has more than `limit` characters. An emoji that takes two UTF-16 units is one. */
export function isLonger(text: string, limit: number): boolean {
  return text.length > limit && (text.length > 2 * limit || [...text].length > limit);
}
