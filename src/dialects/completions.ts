import type { ModelSettings } from '../conversation/conversation.ts';
import type { Json, JsonObject } from '../json/json.ts';
import { CompletionWriter } from './completions-writer.ts';
import type { Dialect, Writer } from './dialect.ts';
import { exactCase, readArray, readBoolean, readModel, readString, readStrings } from './fields.ts';
import { readSettings, SETTINGS } from './native.ts';
import { NativeWriter, nativeError } from './native-writer.ts';
import { openAiErrorBody, readSampling, wantsUsage } from './openai.ts';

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
  writer: Writer;
}

export interface CompletionDialect extends Pick<Dialect, 'error'> {
  read(body: JsonObject): Completion;
}

const generateFields = exactCase(
  ...['model', 'stream', 'prompt', 'suffix', 'system', 'template', 'raw', 'images', 'context', '_debug_render_only'],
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
      writer: new NativeWriter(model, 'generate'),
    };
  },
  error: nativeError,
};

const completionFields = exactCase('model', 'stream', 'prompt', 'suffix', 'max_tokens');

/** `/v1/completions`, with the sampling defaults that Ollama gives it. */
export const completions: CompletionDialect = {
  read(body) {
    completionFields(body);
    const model = readModel(body);
    const options = readSampling(body);
    options.top_p ||= 1;
    options.frequency_penalty ??= 0;
    options.presence_penalty ??= 0;
    return {
      model,
      stream: readBoolean(body, 'stream') ?? false,
      settings: { options },
      prompt: { prompt: readString(body, 'prompt'), suffix: readString(body, 'suffix') },
      writer: new CompletionWriter(model, wantsUsage(body)),
    };
  },
  error: openAiErrorBody,
};
