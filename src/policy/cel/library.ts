import { parseDuration } from '../../text/duration.ts';
import { countCharacters } from '../../text/length.ts';
import { ANY, BOOL, DURATION, either, listOf, NUMBER, STRING, TIMESTAMP, type Type } from './term.ts';
import { inZone, parseTimestamp, TIME_FIELDS, timestampAt } from './time.ts';
import type { Kind, Value, ValueMap } from './values.ts';
import { add, Duration, describeKind, exact, Fault, includes, keysOf, kindOf, member, step } from './values.ts';

/** One meaning of an operator or a function. A method's receiver is its first parameter. */
export interface Overload {
  parameters: readonly (Kind | 'any')[];
  returns(types: Type[]): Type;
  run(...values: Value[]): Value;
}

interface Kinds {
  any: Value;
  bool: boolean;
  number: number;
  string: string;
  timestamp: Date;
  duration: Duration;
  list: readonly Value[];
  map: ValueMap;
}

function on<const P extends readonly (keyof Kinds)[]>(
  parameters: P,
  returns: Type | Overload['returns'],
  run: (...values: { [I in keyof P]: Kinds[P[I]] }) => Value,
): Overload {
  return {
    parameters,
    returns: typeof returns === 'function' ? returns : () => returns,
    run: run as unknown as Overload['run'],
  };
}

function fail(message: string): never {
  throw new Fault(message);
}

function all<K extends 'number' | 'string'>(kind: K, name: string, list: readonly Value[]): Kinds[K][] {
  step(list.length);
  const odd = list.find((item) => typeof item !== kind);
  if (odd !== undefined) fail(`${name}() needs ${kind}s, but the list holds ${describeKind(kindOf(odd))}`);
  return list as Kinds[K][];
}

/** Counts the making of a list or a string as work. */
function made<T extends string | Value[]>(value: T): T {
  step(typeof value === 'string' ? value.length >> 6 : value.length);
  return value;
}

function toNumber(text: string): number {
  if (!/^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(text)) fail('a string does not spell a number');
  return exact(Number(text));
}

const itemType = ([list]: Type[]) => list?.item?.() ?? ANY;

const order = (holds: (a: number | string, b: number | string) => boolean) => [
  on(['number', 'number'], BOOL, holds),
  on(['string', 'string'], BOOL, holds),
  on(['timestamp', 'timestamp'], BOOL, (a, b) => holds(a.getTime(), b.getTime())),
  on(['duration', 'duration'], BOOL, (a, b) => holds(a.milliseconds, b.milliseconds)),
];

const extreme = (name: 'min' | 'max') => [
  on(['number', 'number'], NUMBER, Math[name]),
  on(['list'], NUMBER, (list) =>
    list.length > 0
      ? all('number', name, list).reduce((a, b) => Math[name](a, b))
      : fail(`${name}() got an empty list`),
  ),
];

const end = (name: string, at: number) => [
  on(['list'], itemType, (list) => (list.length > 0 ? (list.at(at) as Value) : fail(`${name}() got an empty list`))),
];

export const OPERATORS: Record<string, Overload[]> = {
  '<': order((a, b) => a < b),
  '<=': order((a, b) => a <= b),
  '>': order((a, b) => a > b),
  '>=': order((a, b) => a >= b),
  in: [
    on(['any', 'list'], BOOL, (value, list) => includes(list, value)),
    on(['any', 'map'], BOOL, (key, map) => member(map, key) !== undefined),
  ],
  '+': [
    on(['number', 'number'], NUMBER, add),
    on(['string', 'string'], STRING, (a, b) => made(a + b)),
    on(['list', 'list'], either, (a, b) => made([...a, ...b])),
    on(['timestamp', 'duration'], TIMESTAMP, (a, b) => timestampAt(a.getTime() + b.milliseconds)),
    on(['duration', 'timestamp'], TIMESTAMP, (a, b) => timestampAt(b.getTime() + a.milliseconds)),
    on(['duration', 'duration'], DURATION, (a, b) => new Duration(a.milliseconds + b.milliseconds)),
  ],
  '-': [
    on(['number', 'number'], NUMBER, (a, b) => add(a, -b)),
    on(['timestamp', 'timestamp'], DURATION, (a, b) => new Duration(a.getTime() - b.getTime())),
    on(['timestamp', 'duration'], TIMESTAMP, (a, b) => timestampAt(a.getTime() - b.milliseconds)),
    on(['duration', 'duration'], DURATION, (a, b) => new Duration(a.milliseconds - b.milliseconds)),
  ],
  '*': [on(['number', 'number'], NUMBER, (a, b) => exact(a * b))],
  '/': [on(['number', 'number'], NUMBER, (a, b) => exact(a / b))],
  '%': [
    on(['number', 'number'], NUMBER, (a, b) =>
      Number.isInteger(a) && Number.isInteger(b) ? exact(a % b) : add(a, -exact(b * Math.trunc(exact(a / b)))),
    ),
  ],
  '-_': [on(['number'], NUMBER, (a) => -a)],
};

const DURATION_UNITS: Record<string, number> = {
  getHours: 3_600_000,
  getMinutes: 60_000,
  getSeconds: 1000,
  getMilliseconds: 1,
};

function timeAccessor(name: string, read: (date: Date) => number): Overload[] {
  const unit = DURATION_UNITS[name];
  return [
    on(['timestamp'], NUMBER, read),
    on(['timestamp', 'string'], NUMBER, (date, zone) => read(inZone(date, zone))),
    ...(unit ? [on(['duration'], NUMBER, (span) => Math.trunc(span.milliseconds / unit))] : []),
  ];
}

export const FUNCTIONS: Record<string, Overload[]> = {
  size: [
    on(['list'], NUMBER, (list) => list.length),
    on(['string'], NUMBER, (text) => countCharacters(made(text))),
    on(['map'], NUMBER, (map) => keysOf(map).length),
  ],
  sum: [on(['list'], NUMBER, (list) => all('number', 'sum', list).reduce(add, 0))],
  min: extreme('min'),
  max: extreme('max'),
  first: end('first', 0),
  last: end('last', -1),
  flatten: [
    on(['list'], listOf(ANY), (list) => made(list.flatMap((item) => (Array.isArray(item) ? made(item) : [item])))),
  ],
  distinct: [
    on(['list'], either, (list) =>
      made([...new Set(list)]).filter(
        (item, at, items) => typeof item !== 'object' || !includes(items.slice(0, at), item),
      ),
    ),
  ],
  abs: [on(['number'], NUMBER, Math.abs)],
  floor: [on(['number'], NUMBER, Math.floor)],
  ceil: [on(['number'], NUMBER, Math.ceil)],
  round: [on(['number'], NUMBER, (number) => Math.sign(number) * Math.round(Math.abs(number)))],

  contains: [on(['string', 'string'], BOOL, (a, b) => made(a).includes(b)), on(['list', 'any'], BOOL, includes)],
  startsWith: [on(['string', 'string'], BOOL, (a, b) => a.startsWith(b))],
  endsWith: [on(['string', 'string'], BOOL, (a, b) => a.endsWith(b))],
  lowerAscii: [on(['string'], STRING, (text) => made(text).replace(/[A-Z]+/g, (run) => run.toLowerCase()))],
  upperAscii: [on(['string'], STRING, (text) => made(text).replace(/[a-z]+/g, (run) => run.toUpperCase()))],
  trim: [on(['string'], STRING, (text) => text.trim())],
  indexOf: [on(['string', 'string'], NUMBER, (a, b) => made(a).indexOf(b))],
  lastIndexOf: [on(['string', 'string'], NUMBER, (a, b) => made(a).lastIndexOf(b))],
  substring: [
    on(['string', 'number'], STRING, (text, start) => text.substring(start)),
    on(['string', 'number', 'number'], STRING, (text, start, stop) => text.substring(start, Math.max(start, stop))),
  ],
  replace: [on(['string', 'string', 'string'], STRING, (text, old, put) => made(made(text.split(old)).join(put)))],
  split: [on(['string', 'string'], listOf(STRING), (text, separator) => made(made(text).split(separator)))],
  join: [
    on(['list'], STRING, (list) => made(all('string', 'join', list).join(''))),
    on(['list', 'string'], STRING, (list, separator) => made(all('string', 'join', list).join(separator))),
  ],

  dyn: [on(['any'], ANY, (value) => value)],
  type: [on(['any'], STRING, kindOf)],
  int: [
    on(['number'], NUMBER, Math.trunc),
    on(['string'], NUMBER, (text) => Math.trunc(toNumber(text))),
    on(['timestamp'], NUMBER, (date) => Math.floor(date.getTime() / 1000)),
  ],
  double: [on(['number'], NUMBER, (number) => number), on(['string'], NUMBER, toNumber)],
  string: [
    on(['string'], STRING, String),
    on(['number'], STRING, String),
    on(['bool'], STRING, String),
    on(['timestamp'], STRING, (date) => date.toISOString()),
  ],
  timestamp: [
    on(['string'], TIMESTAMP, parseTimestamp),
    on(['number'], TIMESTAMP, (seconds) => timestampAt(seconds * 1000)),
  ],
  duration: [
    on(
      ['string'],
      DURATION,
      (text) => new Duration(parseDuration(text) ?? fail('duration() needs a text such as 1h30m')),
    ),
  ],
  ...Object.fromEntries(Object.entries(TIME_FIELDS).map(([name, read]) => [name, timeAccessor(name, read)])),
};

/** What `type(x)` is compared with. */
export const TYPE_NAMES: ReadonlyMap<string, Kind> = new Map([
  ['null_type', 'null'],
  ['bool', 'bool'],
  ['int', 'number'],
  ['double', 'number'],
  ['string', 'string'],
  ['list', 'list'],
  ['map', 'map'],
]);
