import type { ModelSettings } from '../conversation/conversation.ts';
import type { Failure } from '../conversation/failure.ts';
import type { Delta, Reply } from '../conversation/reply.ts';
import type { Json, JsonObject } from '../json/json.ts';
import { randomId } from '../text/id.ts';
import type { Writer } from './dialect.ts';
import {
  exactCase,
  present,
  readArray,
  readBoolean,
  readInside,
  readInteger,
  readModel,
  readNumber,
  readString,
  readStrings,
} from './fields.ts';
import { native, readSettings, SETTINGS } from './native.ts';
import { openAiError } from './openai.ts';
import { data, EVENT_STREAM } from './sse.ts';

/** A request for plain text, which goes to `/api/generate`. */
export interface Completion {
  model: string;
  stream: boolean;
  settings: ModelSettings;
  prompt: {
    prompt?: string;
    suffix?: string;
    system?: string;
    template?: string;
    raw?: boolean;
    images?: string[];
    context?: Json[];
  };
  /** `context` is set before the reply's end is written, if it may be shown. */
  writer: Writer & { context?: Json };
}

export interface CompletionDialect {
  read(body: JsonObject): Completion;
  error(failure: Failure): string;
}

const generateFields = exactCase(
  'model',
  'stream',
  'prompt',
  'suffix',
  'system',
  'template',
  'raw',
  'images',
  'context',
  '_debug_render_only',
  ...SETTINGS,
);

/** Ollama's own `/api/generate`. */
export const generate: CompletionDialect = {
  read(body) {
    generateFields(body);
    const model = readModel(body);
    const prompt = {
      prompt: readString(body, 'prompt'),
      suffix: readString(body, 'suffix'),
      system: readString(body, 'system'),
      template: readString(body, 'template'),
      raw: readBoolean(body, 'raw'),
      images: readStrings(body, 'images'),
      context: readArray(body, 'context'),
    };
    return {
      model,
      stream: readBoolean(body, 'stream') ?? true,
      settings: readSettings(body),
      prompt,
      writer: new GenerateWriter(model),
    };
  },
  error: (failure) => native.error(failure),
};

const completionFields = exactCase('model', 'stream', 'prompt', 'suffix', 'max_tokens');

/** `/v1/completions`, with the sampling defaults that Ollama gives it. */
export const completions: CompletionDialect = {
  read(body) {
    completionFields(body);
    const model = readModel(body);
    const options = present({
      stop: typeof body.stop === 'string' ? [body.stop] : readStrings(body, 'stop'),
      num_predict: readInteger(body, 'max_tokens'),
      seed: readInteger(body, 'seed'),
      temperature: readNumber(body, 'temperature') ?? 1,
      top_p: readNumber(body, 'top_p') || 1,
      frequency_penalty: readNumber(body, 'frequency_penalty') ?? 0,
      presence_penalty: readNumber(body, 'presence_penalty') ?? 0,
    });
    const withUsage = readInside(body, 'stream_options', (inner) => readBoolean(inner, 'include_usage') ?? false);
    return {
      model,
      stream: readBoolean(body, 'stream') ?? false,
      settings: { options },
      prompt: { prompt: readString(body, 'prompt'), suffix: readString(body, 'suffix') },
      writer: new CompletionWriter(model, withUsage),
    };
  },
  error: (failure) => JSON.stringify(openAiError(failure)),
};

class GenerateWriter implements Writer {
  readonly streamType = 'application/x-ndjson';
  readonly #model: string;
  context: Json | undefined;

  constructor(model: string) {
    this.#model = model;
  }

  delta(delta: Delta): string {
    return `${this.#chunk(delta, { done: false })}\n`;
  }

  keepAlive(): string {
    return this.delta({ content: '', thinking: '' });
  }

  end(reply: Reply): string {
    return `${this.whole({ ...reply, content: '', thinking: '' })}\n`;
  }

  fail(failure: Failure): string {
    return `${generate.error(failure)}\n`;
  }

  whole(reply: Reply): string {
    const { doneReason, usage, logprobs, report } = reply;
    const counts = doneReason === 'load' || doneReason === 'unload' ? {} : usage;
    return this.#chunk(reply, {
      done: true,
      done_reason: doneReason,
      context: this.context,
      ...counts,
      logprobs,
      tollcall: report,
    });
  }

  #chunk({ content, thinking }: Delta, rest: object): string {
    return JSON.stringify({
      model: this.#model,
      created_at: new Date(),
      response: content,
      thinking: thinking || undefined,
      ...rest,
    });
  }
}

class CompletionWriter implements Writer {
  readonly streamType = EVENT_STREAM;
  readonly #head: object;
  readonly #withUsage: boolean;

  constructor(model: string, withUsage: boolean) {
    const created = Math.floor(Date.now() / 1000);
    this.#head = {
      id: `cmpl-${randomId(12)}`,
      object: 'text_completion',
      created,
      model,
      system_fingerprint: 'fp_ollama',
    };
    this.#withUsage = withUsage;
  }

  delta({ content }: Delta): string {
    return data(this.#chunk(content, null));
  }

  keepAlive(): string {
    return data(this.#chunk('', null));
  }

  end(reply: Reply): string {
    const usage = this.#withUsage ? data({ ...this.#head, choices: [], usage: usageOf(reply) }) : '';
    return `${data({ ...this.#chunk('', reply.doneReason), tollcall: reply.report })}${usage}data: [DONE]\n\n`;
  }

  fail(failure: Failure): string {
    return data(openAiError(failure));
  }

  whole(reply: Reply): string {
    return JSON.stringify({
      ...this.#chunk(reply.content, reply.doneReason),
      usage: usageOf(reply),
      tollcall: reply.report,
    });
  }

  #chunk(text: string, finish: string | null): object {
    return { ...this.#head, choices: [{ text, index: 0, finish_reason: finish }] };
  }
}

function usageOf({ usage }: Reply): object {
  const { prompt_eval_count: read, eval_count: written } = usage;
  return { prompt_tokens: read, completion_tokens: written, total_tokens: read + written };
}
