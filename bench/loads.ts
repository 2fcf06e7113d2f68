import type { Message, Tool } from '../src/conversation/conversation.ts';

export const CHUNKS = 200;
export const CALL = { name: 'refundOrder', arguments: { orderId: 4512, amount: 12.5, reason: 'arrived broken' } };

export type DialectName = 'native' | 'chat' | 'responses' | 'messages';
export const PATHS: Record<DialectName, string> = {
  native: '/api/chat',
  chat: '/v1/chat/completions',
  responses: '/v1/responses',
  messages: '/v1/messages',
};

export interface Load {
  name: string;
  dialect: DialectName;
  stream: boolean;
  /** The upstream writes the call as text, for the proxy to repair. */
  callAsText: boolean;
  /** `#serial#` in it becomes a number that no request has had, and `#lane#` that of its connection. */
  body: string;
}

interface Shape {
  dialect?: DialectName;
  stream?: boolean;
  tools?: number;
  /** Rounds of question, call, result and answer before the last question. */
  rounds?: number;
  imageBytes?: number;
  freshSchemas?: boolean;
  freshHistory?: boolean;
  /** The calls have the proxy's own ids, so that each connection goes on with one session. */
  continued?: boolean;
  model?: string;
}

/** Schema, grounding, two rules and three budgets. `more` adds to the tool, and to the budgets. */
export function fullPolicy(more: { rules?: string; budgets?: string; tenants?: number } = {}): string {
  const tenants = Array.from({ length: more.tenants ?? 1 }, (_, i) => `  tenant${i}: { key: ${tenantKey(i)} }`);
  return `
tools:
  getOrder: { risk: read }
  "lookUp*": { risk: read }
  refundOrder:
    risk: irreversible
    parameters: ${JSON.stringify(REFUND)}
    grounded: [orderId]
    rules:
      - deny: args.amount > 400 || args.reason.contains("fraud")
      - allow: args.amount <= 50
${more.rules ?? ''}
    spends: { usd: args.amount, refunds: 1 }
budgets:
  daily: { unit: usd, per: tenant, limit: 1000000000, window: day }
  rate: { unit: refunds, per: tenant, limit: 1000000000, window: 1h }
  session: { unit: usd, per: session, limit: 1000000000 }
${more.budgets ?? ''}
tenants:
${tenants.join('\n')}
`;
}

export function tenantKey(index: number): string {
  return `bench-key-number-${index}`;
}

const REFUND = {
  type: 'object',
  required: ['orderId', 'amount', 'reason'],
  properties: {
    orderId: { type: 'integer', description: 'The order to refund' },
    amount: { type: 'number', exclusiveMinimum: 0, maximum: 500 },
    reason: { type: 'string', maxLength: 200 },
  },
};

export function load(name: string, shape: Shape = {}): Load {
  const { dialect = 'native', stream = false, model = 'bench' } = shape;
  const tools = toolsOf(shape);
  const fields = FIELDS[dialect](messagesOf(shape), tools);
  return {
    name,
    dialect,
    stream,
    callAsText: model === 'lookalike',
    body: JSON.stringify({ model, stream, ...fields }),
  };
}

function toolsOf({ tools = 8, freshSchemas }: Shape): Tool[] {
  const title: { title: string } | object = freshSchemas ? { title: 'Version #serial#' } : {};
  const lookUp = (i: number) => ({
    name: i === 0 ? 'getOrder' : `lookUp${i}`,
    description: `Looks up records of kind ${i} for a customer, newest first.`,
    parameters: {
      ...title,
      type: 'object',
      required: ['orderId'],
      properties: {
        orderId: { type: 'integer', description: 'The number on the receipt' },
        detail: { type: 'string', enum: ['short', 'full'] },
      },
    },
  });
  const refund = { name: CALL.name, description: 'Refunds an order.', parameters: { ...title, ...REFUND } };
  return [...Array.from({ length: tools - 1 }, (_, i) => lookUp(i)), refund].map((entry) => ({
    type: 'function',
    function: entry,
  }));
}

function messagesOf({ rounds = 0, imageBytes, freshHistory, continued }: Shape): Message[] {
  const prose = (length: number) =>
    'The parcel left our depot on time, and the carrier has it now. '.repeat(length / 63);
  const round = (i: number): Message[] => {
    const id = continued ? `call_session#lane#replyids${i}` : `call_${i}`;
    const items = Array.from({ length: 36 }, (_, n) => ({
      sku: `SKU-${i}-${n}`,
      title: 'A ceramic mug, blue',
      price: 12.5,
    }));
    return [
      { role: 'user', content: `Where is order ${7000 + i}? ${prose(600)}` },
      {
        role: 'assistant',
        content: '',
        tool_calls: [{ id, function: { name: 'getOrder', arguments: { orderId: 7000 + i } } }],
      },
      { role: 'tool', tool_call_id: id, content: JSON.stringify({ orderId: 7000 + i, total: 450, items }) },
      { role: 'assistant', content: `About order ${7000 + i}: ${prose(1700)}` },
    ];
  };
  const images = imageBytes ? { images: [Buffer.alloc(imageBytes, 7).toString('base64')] } : {};
  const system = rounds > 0 ? [] : [{ role: 'system', content: `You work at a support desk. ${prose(300)}` }];
  const question = {
    role: 'user',
    content: 'Ticket #serial#: order 4512 arrived broken. Please refund 12.50.',
    ...images,
  };
  const history = Array.from({ length: rounds }, (_, i) => round(i)).flat();
  if (freshHistory) for (const message of history) message.content &&= `#serial# ${message.content}`;
  return [...system, ...history, question];
}

/** The last two are used with no history. */
const FIELDS: Record<DialectName, (messages: Message[], tools: Tool[]) => object> = {
  native: (messages, tools) => ({ tools, messages }),
  chat: (messages, tools) => ({
    tools,
    messages: messages.map((message) => ({
      ...message,
      tool_calls: message.tool_calls?.map(({ id, function: call }) => ({
        id,
        type: 'function',
        function: { name: call.name, arguments: JSON.stringify(call.arguments) },
      })),
    })),
  }),
  responses: (input, tools) => ({ tools: tools.map((tool) => ({ type: 'function', ...tool.function })), input }),
  messages: ([system, ...messages], tools) => ({
    max_tokens: 1024,
    system: system?.content,
    tools: tools.map(({ function: { parameters, ...rest } }) => ({ ...rest, input_schema: parameters })),
    messages,
  }),
};
