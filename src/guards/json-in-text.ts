import { type Json, tryParse } from '../json/json.ts';

/** A JSON object, or a list of them, and where it stands in a text. */
export interface Piece {
  value: Json;
  start: number;
  end: number;
}

/** Text after so many pairs of brackets is left unparsed. */
const MAX_ATTEMPTS = 1000;

/** The pieces of `text` that every JSON parser reads alike: strictly valid, with no key twice. One pass. */
export function piecesOf(text: string): Piece[] {
  const pieces: Piece[] = [];
  const opening = /\{|\[\s*\{/g;
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const match = opening.exec(text);
    if (!match) break;
    const { end, colons } = extent(text, match.index);
    const value = parseIfJson(text.slice(match.index, end), colons);
    if (value !== undefined) pieces.push({ value, start: match.index, end });
    opening.lastIndex = end;
  }
  return pieces;
}

function parseIfJson(text: string, colons: number): Json | undefined {
  const value = colons > 0 ? tryParse(text) : undefined;
  return value !== undefined && countKeys(value) === colons ? value : undefined;
}

/** Where the bracket at `start` closes, or the end of the text, and the colons outside strings on the way. */
function extent(text: string, start: number): { end: number; colons: number } {
  let depth = 0;
  let colons = 0;
  let quoted = false;
  for (let at = start; at < text.length; at++) {
    const character = text[at];
    if (character === '"') quoted = !quoted;
    else if (quoted) at += character === '\\' ? 1 : 0;
    else if (character === ':') colons++;
    else if (character === '{' || character === '[') depth++;
    else if ((character === '}' || character === ']') && --depth === 0) return { end: at + 1, colons };
  }
  return { end: text.length, colons };
}

function countKeys(value: Json): number {
  if (typeof value !== 'object' || value === null) return 0;
  const items = Object.values(value);
  return items.reduce<number>((sum, item) => sum + countKeys(item), Array.isArray(value) ? 0 : items.length);
}
