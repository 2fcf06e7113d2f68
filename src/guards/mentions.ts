/** What an answer states that could be made up. */
export interface Mentions {
  links: string[];
  ids: string[];
  figures: string[];
}

const LINK = /\b(?:https?:\/\/|www\.)[^\s<>"`[\]|“”‘’«»—…，。、）]+/gi;
const TOKEN = /#?[A-Za-z\d]+(?:[-_.@+][A-Za-z\d]+){0,40}/g;
const MAIL = /@.*\.[a-z]{2,}$/i;
const CODE = /^[A-Z]{2,}[-_]\d|^#\d\d|^\d{6,}$/;
/** Letters with digits that name no record: standards, `30-day`, `500ms`, `v1.20.3`, a timestamp. */
const NO_ID =
  /^(?:utf|sha|aes|rsa|iso|rfc|ieee|covid|gpt|tls|http|utc|gmt|base|x|h|u?int|float|ed)[-+.]?\d[\d_.-]*$|^\d[\d.-]*[a-z]{1,4}$|^\d[\d.-]*-[a-z]+$|^v\d[\d.]*$|^\d{4}-\d\d-\d\dT/i;

const NUMBER = /\d+(?:,\d{3}(?!\d)){0,6}(?:\.\d+)?/g;
const NUMBERING =
  /^[ \t>#*_-]{0,12}\(?\d+(?:\.\d+){0,3}[.):](?!\d)|\b(?:step|option|item|part|point) \d\d?\b|[[(]\d\d?[\])]|\b24\/7\b/gim;
const UNIT_BEFORE = /[$€£¥] ?$/;
const UNIT_AFTER =
  /^[ -]?(?:[%$€£¥]|(?:percent|dollar|euro|pound|usd|eur|second|minute|hour|day|week|month|year|business|working)s?\b)/i;
/** Up to here, a bare whole number is taken for the model's own count of something. */
const SMALL = 10;

export function mentionsIn(answer: string): Mentions {
  const links: string[] = [];
  const ids: string[] = [];
  const figures: string[] = [];
  const rest = answer
    .replace(LINK, (link) => {
      links.push(trimLink(link));
      return ' ';
    })
    .replace(TOKEN, (token) => {
      if (isId(token)) ids.push(token);
      // The digits of a name such as `p99` are no figure either.
      return isId(token) && /\D/.test(token) ? ' ' : token.replace(/^[A-Za-z].*/, (word) => word.replace(/\d/g, ''));
    })
    .replace(NUMBERING, ' ');
  for (const { 0: figure, index } of rest.matchAll(NUMBER)) {
    const end = index + figure.length;
    const hasUnit =
      UNIT_BEFORE.test(rest.slice(Math.max(0, index - 2), index)) || UNIT_AFTER.test(rest.slice(end, end + 12));
    if (hasUnit || !/^\d+$/.test(figure) || Number(figure) > SMALL) figures.push(figure);
  }
  return { links, ids, figures };
}

function isId(token: string): boolean {
  if (token.length > 200) return /\d/.test(token);
  if (MAIL.test(token)) return true;
  if (NO_ID.test(token)) return false;
  return CODE.test(token) || (/[a-z]/i.test(token) && token.replace(/\D/g, '').length >= 3);
}

/** Without the punctuation of the sentence, or the Markdown, around it. */
function trimLink(link: string): string {
  const closing = link.includes('(') ? ".,;:!?'*_/" : ".,;:!?'*_/)";
  let end = link.length;
  while (closing.includes(link[end - 1] ?? ' ') || link.endsWith('))', end)) end--;
  return link.slice(0, end);
}

/** Every number in `text`, whatever it is a part of, and each also rounded to cents. */
export function numbersIn(text: string, found: Set<number>): void {
  for (const [figure] of text.matchAll(NUMBER)) {
    found.add(figureValue(figure)).add(Number(figureValue(figure).toFixed(2)));
    if (figure.includes(',')) for (const part of figure.split(',')) found.add(Number(part));
  }
}

export function figureValue(figure: string): number {
  return Number(figure.replaceAll(',', ''));
}
