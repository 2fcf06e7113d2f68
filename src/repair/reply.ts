import { canonical, isObject, type Json } from '../json/json.ts';
import type { Schema } from '../schemas/schema.ts';
import { type RepairedCall, repairArguments, typedArguments } from './arguments.ts';
import { type Held, nextMarked, readHeld } from './held.ts';
import type { RepairKind } from './kinds.ts';
import { parseLiteral } from './literal.ts';
import { offeredName } from './names.ts';
import type { WrittenCall } from './text-calls.ts';

/** One answer of the model, after it has ended. */
export interface ModelReply {
  /** The text that `Holdback` let through, and the text that it kept. */
  shown: string;
  held: string;
  thinking: string;
  calls: { name: string; arguments: Json | undefined }[];
  doneReason: string;
  evalCount: number;
}

export interface ReplyContext {
  toolNames: readonly string[];
  /** The offered schema, then the registered one. */
  schemas(name: string): Schema[];
  repair: boolean;
  afterToolResult: boolean;
}

/** `text` is the part of the held text that is prose, and still goes to the agent. `message` is for the model. */
export type Reading =
  | { kind: 'text'; text: string }
  | { kind: 'calls'; text: string; calls: RepairedCall[] }
  | { kind: 'broken'; reason: 'cut_off' | 'malformed' | 'empty'; message: string };

const CUT_OFF: Reading = {
  kind: 'broken',
  reason: 'cut_off',
  message: 'Your reply was cut off before it ended, so nothing was run. Send each call once, and keep it short.',
};

/** Tells what a reply amounts to, and repairs what has one reading. A call that it cannot repair is left to the gate. */
export function readReply(reply: ModelReply, context: ReplyContext): Reading {
  const held: Held =
    context.repair && reply.held !== '' ? readHeld(reply.shown, reply.held, context.toolNames) : { kind: 'prose' };
  if (reply.calls.length === 0 && held.kind === 'prose')
    return silence(reply, context) ?? { kind: 'text', text: reply.held };
  if (reply.doneReason !== 'stop') return CUT_OFF;
  if (held.kind === 'unreadable') return malformed(held.why);

  const parsed = reply.calls.map((call) => mend(call, context, []));
  const written = held.kind === 'calls' ? held.calls.map((call) => mend(call, context, ['text_call'])) : [];
  if (!parsed.every(isPresent) || !written.every(isPresent)) return malformed('the arguments must be a JSON object');
  if (written.length === 0) return { kind: 'calls', text: reply.held, calls: parsed };
  if (parsed.length === 0) return { kind: 'calls', text: '', calls: written };
  // Text that repeats the parsed calls adds nothing. With other calls in it, their order is unknown.
  const keys = new Set(parsed.map(({ call }) => canonical([call.name, call.arguments])));
  const isEcho = written.every(({ call }) => keys.has(canonical([call.name, call.arguments])));
  return isEcho ? { kind: 'calls', text: '', calls: parsed } : malformed('one of the calls was written as plain text');
}

function isPresent<T>(value: T | undefined): value is T {
  return value !== undefined;
}

function malformed(why: string): Reading {
  const message = `Your tool call could not be read, so nothing was run: ${why}. Send the call again, complete and by itself.`;
  return { kind: 'broken', reason: 'malformed', message };
}

/** Ollama answers with nothing where it has dropped a call that it could not parse, or that the cap cut off. */
function silence(reply: ModelReply, { toolNames, afterToolResult }: ReplyContext): Reading | undefined {
  const { shown, held, thinking, doneReason, evalCount } = reply;
  if (toolNames.length === 0 || /\S/.test(shown) || /\S/.test(held)) return undefined;
  if (doneReason === 'load' || doneReason === 'unload') return undefined;
  // Reasoning that has used up the cap would use it up again.
  if (doneReason !== 'stop') return thinking === '' && evalCount !== 1 ? CUT_OFF : undefined;
  if (afterToolResult && evalCount <= 1 && thinking === '') return undefined;
  const message =
    nextMarked(`\n${thinking}`) >= 0
      ? 'You wrote the tool call in your reasoning, where it does not run. Send it as your reply.'
      : 'Your reply was empty. Call one of the offered tools by its exact name, with JSON arguments, or answer the user.';
  return { kind: 'broken', reason: 'empty', message };
}

/** Undefined if the arguments are no object. */
function mend(written: WrittenCall, context: ReplyContext, repairs: RepairKind[]): RepairedCall | undefined {
  let args = written.arguments ?? {};
  if (!context.repair) return isObject(args) ? { call: { name: written.name, arguments: args }, repairs } : undefined;
  if (typeof args === 'string') {
    args = args.trim() === '' ? {} : (parseLiteral(args) ?? args);
    repairs.push('string_value');
  }
  if (!isObject(args)) return undefined;
  const name = offeredName(written.name, context.toolNames) ?? written.name;
  if (name !== written.name) repairs.push('tool_name');
  const schemas = context.schemas(name);
  const mended = repairArguments({ name, arguments: written.untyped ? typedArguments(args, schemas) : args }, schemas);
  return repairs.length === 0 ? mended : { call: mended.call, repairs: [...new Set([...repairs, ...mended.repairs])] };
}
