import { endOfString, type Json, tryParse } from '../json/json.ts';

export const MASK = '[redacted]';

/** Secrets that their shape gives away. Each starts at a word's beginning, so that no run of text is read twice. */
const SHAPES = [
  /(?:sk|pk|rk)-(?=[\w-]{0,40}[A-Z\d])[\w-]{20,}/, // OpenAI, Anthropic and others
  /(?:[sr]k_(?:live|test)|whsec)_\w{10,}/, // Stripe
  /(?:gh[pousr]|github_pat)_\w{20,}/,
  /glpat-[\w-]{20,}/,
  /(?:xox[abeprs]|xapp)-[\w-]{10,}/, // Slack
  /(?:AKIA|ASIA)[A-Z\d]{16}\b/, // AWS
  /AIza[\w-]{30,}|ya29\.[\w-]{20,}/, // Google
  /(?:hf|npm|gsk|dop_v1|shpat)_[A-Za-z\d]{30,}/,
  /pypi-AgE[\w-]{30,}/,
  /SG\.[\w-]{16,64}\.[\w-]{16,}/, // SendGrid
  /eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*/, // JSON Web Token
];
const SHAPED = new RegExp(String.raw`(?:(?<![\w-])|(?<=\\[nrt]))(?:${SHAPES.map(uncounted).join('|')})`, 'g');
const PRIVATE_KEY =
  /-----BEGIN [A-Z\d ]{0,30}PRIVATE KEY(?: BLOCK)?-----[^"]*?(?:-----END [A-Z\d ]{1,50}-----|(?=")|$)/g;

/** Secrets that the text before them gives away. The first group is that text. */
const INTRODUCED = [
  /(:\/\/[^\s:/@"]{0,256}:)[^\s/"]{1,256}(?=@)/g,
  /(\bBearer )(?=[\w.~+/=-]{0,40}\d)[\w.~+/=-]{12,}/gi,
  /(hooks\.slack\.com\/services\/|discord\.com\/api\/webhooks\/)[\w/-]{16,}/g,
  /(\s--(?:password|token|api-key|secret) )[^\s"'\\$<-][^\s"'\\]*/g,
  /(\b(?:password|passphrase|api key) is:? ["'`]?)(?=[^\s"'`]{0,40}[\d!@#$%^&*])[^\s"'`\\]{4,}/gi,
].map((pattern) => new RegExp(uncounted(pattern), pattern.flags));

/** Spells `x{8,}` as `x{8}x*`. V8 keeps a frame for each turn of a counted loop, and overflows on a run of megabytes. */
function uncounted({ source }: RegExp): string {
  return source.replace(/(\[[^\]]+\]|\\w)\{(\d+),\}/g, '$1{$2}$1*');
}

const NAME =
  /pass(?:word|wd|phrase)|_pass|pwd|secret|token|(?:api|access|account|private|secret|signing|encryption)[_ -]?key|authorization|credentials?|cookie/
    .source;
/** Tokens that are cursors or counts. An agent cannot work without them. */
const HARMLESS = /(?:page|next|continuation|pagination|cursor|sync|max|per|eos|bos|pad|stop)[_-]?token$/i;
const SECRET_KEY = new RegExp(`(?:${NAME})$|^(?:pass|pin|cvv|cvc|otp|passwords|secrets|api[_-]?keys)$`, 'i');
/** A value with no quotes ends at a space, or where the next `name=` starts. */
const BARE = /(?:(?:Bearer|Basic|Token) )?[^\s"'\\,;&{}[\]<>=](?:[^\s"'\\,;&]|[,;&](?![\s"']|$|[\w ]{1,30}=)){0,8192}/
  .source;
/** A name, its sign, and a value in escaped quotes, double quotes, single quotes or none. */
const ASSIGNED = new RegExp(
  String.raw`(${NAME})(\\?["']?[ \t]{0,8}(?:=>|:=|[:=])[ \t]{0,8})` +
    String.raw`(\\"[^"\n]+(?=\\")|"(?:[^"\\\n]|\\.){1,8192}|'[^'\n]+|${BARE})`,
  'gi',
);
/** Values that are code, or say that there is no secret. */
const NOT_A_VALUE =
  /^(?:null|none|nil|undefined|true|false|str|string|required)[)}\]]*$|^[a-z_.]{1,80}[([]|^process\.env\.|^\$(?:[{(]|[A-Z_]+$)/i;

/** One of these is in every secret, so that clean text costs one scan. */
const HINT =
  /pass|pwd|secret|token|key|authoriz|credential|cookie|bearer |:\/\/|[spr]k[-_]|whsec_|gh[pousr]_|_pat_|pat[-_]|xox|xapp-|a[ks]ia|aiza|ya29|hf_|npm_|dop_|pypi-|sg\.|eyj|hooks|"(?:pin|cv[vc]|otp)[\\"]/i;

/** How deeply JSON text is followed into the strings of JSON text. Each level doubles the backslashes of a masked one. */
const MAX_LEVELS = 6;
const COLON = /\s*:/y;

/** `text` with keys, tokens and passwords replaced. JSON text stays JSON. */
export function maskSecrets(text: string): string {
  return maskText(text, 0);
}

function maskText(text: string, level: number): string {
  if (!HINT.test(text)) return text;
  if (/^\s*[{[]/.test(text) && tryParse(text) !== undefined) {
    return level < MAX_LEVELS ? maskJsonText(text, level + 1) : MASK;
  }
  let masked = text.replace(PRIVATE_KEY, MASK).replace(SHAPED, MASK);
  for (const pattern of INTRODUCED) masked = masked.replace(pattern, `$1${MASK}`);
  return masked.replace(ASSIGNED, maskAssignment);
}

/** Masks string by string, since writing the parsed value again would change its spacing and round its long numbers. */
function maskJsonText(text: string, level: number): string {
  let masked = '';
  let done = 0;
  let depth = 0;
  /** The depth of the object whose current member has a secret's name. */
  let secretAt = Infinity;
  const token = /["{}[\],]|-?\d[\d.eE+-]*/g;
  for (let match = token.exec(text); match; match = token.exec(text)) {
    const [sign] = match;
    if ('{}[],'.includes(sign)) {
      if (sign === '{' || sign === '[') depth++;
      else if (depth === secretAt) secretAt = Infinity;
      if (sign === '}' || sign === ']') depth--;
      continue;
    }
    if (sign === '"') token.lastIndex = endOfString(text, match.index) + 1;
    const value: string | number = JSON.parse(text.slice(match.index, token.lastIndex));
    COLON.lastIndex = token.lastIndex;
    const isKey = COLON.test(text);
    const replacement = mask(value, !isKey && depth >= secretAt, level);
    if (replacement !== value) {
      masked += text.slice(done, match.index) + JSON.stringify(replacement);
      done = token.lastIndex;
    }
    if (isKey && isSecretKey(String(value))) secretAt = Math.min(secretAt, depth);
  }
  return masked + text.slice(done);
}

function isSecretKey(key: string): boolean {
  return SECRET_KEY.test(key) && !HARMLESS.test(key);
}

function maskAssignment(whole: string, name: string, sign: string, value: string, at: number, text: string): string {
  if (HARMLESS.test(text.slice(Math.max(0, at - 16), at + name.length))) return whole;
  const quote = /^\\?["']/.exec(value)?.[0];
  if (quote) return name + sign + quote + MASK;
  if (NOT_A_VALUE.test(value) || (name === 'PWD' && value.startsWith('/'))) return whole;
  const keyQuote = /^\\?"(?=:)/.exec(sign)?.[0] ?? '';
  return name + sign + keyQuote + MASK + keyQuote;
}

/** `value` with the secrets in its strings masked, and all that stands under a key such as `password`. */
export function maskJson(value: Json): Json {
  return mask(value, false, 0);
}

function mask(value: Json, secret: boolean, level: number): Json {
  if (typeof value === 'string') return secret && value !== '' ? MASK : maskText(value, level);
  if (typeof value === 'number') return secret ? MASK : value;
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => mask(item, secret, level));
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [maskSecrets(key), mask(item, secret || isSecretKey(key), level)]),
  );
}
