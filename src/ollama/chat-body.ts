import type { Message } from '../conversation/conversation.ts';
import { JsonBytes } from '../json/json-bytes.ts';

/** Shorter text costs less to escape along with the rest of its message. */
const LONG = 200;
/** Room for escapes, for a message's other fields, and for the settings. */
const GROWTH = 1.1;
const MESSAGE_BYTES = 100;
const SETTINGS_BYTES = 500;

/** A request to `/api/chat`. Its settings come last, since the output cap depends on the size of the prompt. */
export class ChatBody {
  readonly #json: JsonBytes;
  readonly images: number = 0;
  /** The size of the tools and messages, without their images. */
  readonly bytes: number;

  /** `tools` is JSON. */
  constructor(tools: string, messages: readonly Message[]) {
    const json = new JsonBytes(
      messages.reduce((sum, message) => sum + expected(message), tools.length + SETTINGS_BYTES),
    );
    let imageBytes = 0;
    let pending = tools === '[]' ? '{"messages":[' : `{"tools":${tools},"messages":[`;
    let comma = '';
    for (const message of messages) {
      const { role, content, thinking, images, tool_calls, tool_name, tool_call_id } = message;
      pending += comma;
      comma = ',';
      if (content.length < LONG && !images) {
        pending += JSON.stringify(message);
        continue;
      }
      const head = JSON.stringify({ role, thinking, tool_calls, tool_name, tool_call_id });
      json.raw(`${pending}${head.slice(0, -1)},"content":"`);
      json.inString(content);
      const before = json.length;
      images?.forEach((image, i) => {
        json.raw(i === 0 ? '","images":["' : '","');
        json.inString(image);
      });
      this.images += images?.length ?? 0;
      imageBytes += json.length - before;
      pending = images?.length ? '"]}' : '"}';
    }
    json.raw(`${pending}],`);
    this.#json = json;
    this.bytes = json.length - imageBytes;
  }

  /** The whole request. It is good until this is called again. */
  with(settings: { model: string; [field: string]: unknown }): Buffer {
    return this.#json.endWith(JSON.stringify(settings).slice(1));
  }
}

function expected({ content, images }: Message): number {
  return MESSAGE_BYTES + GROWTH * content.length + (images?.reduce((sum, image) => sum + image.length, 0) ?? 0);
}
