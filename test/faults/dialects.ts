const result = 'Done.';
const decoded = (args) => (typeof args === 'string' ? JSON.parse(args) : args);

/** `/api/chat` and chat completions differ, for an agent, only in how a call's arguments are spelt. */
const withToolCalls = (encode) => ({
  fields: (tools, messages) => ({ tools, messages }),
  turn: (calls) => [
    {
      role: 'assistant',
      tool_calls: calls.map(({ id, name, args }) => ({ id, function: { name, arguments: encode(args) } })),
    },
    ...calls.map(({ id }) => ({ role: 'tool', content: result, tool_call_id: id })),
  ],
  callsIn: (objects) =>
    objects
      .flatMap(({ message, choices }) => (message ?? choices?.[0]?.message ?? choices?.[0]?.delta)?.tool_calls ?? [])
      .map(({ id, function: call }) => ({ id, name: call.name, args: decoded(call.arguments) })),
});

/**
 * How an agent speaks on each path: a request's `fields`, the messages of a `turn` of calls and their results, and the
 * `callsIn` the JSON objects of an answer, which may have broken off. A streamed call is there once its arguments are.
 */
export const DIALECTS = {
  '/api/chat': withToolCalls((args) => args),
  '/v1/chat/completions': withToolCalls(JSON.stringify),
  '/v1/responses': {
    fields: (tools, input) => ({ tools: tools.map((tool) => ({ type: 'function', ...tool.function })), input }),
    turn: (calls) => [
      ...calls.map(({ id, name, args }) => ({
        type: 'function_call',
        call_id: id,
        name,
        arguments: JSON.stringify(args),
      })),
      ...calls.map(({ id }) => ({ type: 'function_call_output', call_id: id, output: result })),
    ],
    callsIn: (objects) =>
      objects
        .flatMap(({ type, output = [], delta }, i) =>
          type === 'response.function_call_arguments.delta' ? { ...objects[i - 1].item, arguments: delta } : output,
        )
        .filter(({ type }) => type === 'function_call')
        .map(({ call_id: id, name, arguments: args }) => ({ id, name, args: decoded(args) })),
  },
  '/v1/messages': {
    fields: (tools, messages) => ({
      max_tokens: 1024,
      tools: tools.map(({ function: { name, parameters } }) => ({ name, input_schema: parameters })),
      messages,
    }),
    turn: (calls) => [
      { role: 'assistant', content: calls.map(({ id, name, args }) => ({ type: 'tool_use', id, name, input: args })) },
      { role: 'user', content: calls.map(({ id }) => ({ type: 'tool_result', tool_use_id: id, content: result })) },
    ],
    callsIn: (objects) =>
      objects
        .flatMap(({ content = [], delta }, i) =>
          delta?.partial_json ? { ...objects[i - 1].content_block, input: delta.partial_json } : content,
        )
        .filter(({ type }) => type === 'tool_use')
        .map(({ id, name, input }) => ({ id, name, args: decoded(input) })),
  },
};
