/** The head of `scripted-model.mjs` explains each field. */
export interface Script {
  rules?: { user?: string; toolResult?: string; toolResults?: number | boolean; reply: Part[] }[];
  otherwise?: Part[];
  tools?: boolean;
  parser?: string;
  parameters?: Record<string, string | number>;
}

export type Part =
  | string
  | { thinking: string }
  | { call: string; arguments?: object | string }
  | { raw: string[] }
  | { forever: string[] };

export function buildModel(script: Script): { gguf: Buffer; modelfile: string; replies: string[][] };
