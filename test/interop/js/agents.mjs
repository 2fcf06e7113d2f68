// Each client's ordinary tool loop. Reads jobs as JSON from stdin, and prints what each one ran and answered.

import { json } from 'node:stream/consumers';
import { createOpenAI } from '@ai-sdk/openai';
import Anthropic from '@anthropic-ai/sdk';
import { betaZodTool } from '@anthropic-ai/sdk/helpers/beta/zod';
import { ChatOllama } from '@langchain/ollama';
import * as ai from 'ai';
import * as langchain from 'langchain';
import { Ollama } from 'ollama';
import { createOllama } from 'ollama-ai-provider-v2';
import OpenAI from 'openai';
import { z } from 'zod';

const name = 'refund';
const description = 'Refund an order';
const schema = z.object({ order: z.int(), amount: z.int() });
const parameters = z.toJSONSchema(schema);
const apiKey = 'unused';

const agents = {
  async ollama({ url, model, prompt, stream }, refund) {
    const client = new Ollama({ host: url });
    const tools = [{ type: 'function', function: { name, description, parameters } }];
    const messages = [{ role: 'user', content: prompt }];
    for (;;) {
      const reply = await client.chat({ model, messages, tools, stream });
      const message = { role: 'assistant', content: '', tool_calls: [] };
      for await (const chunk of stream ? reply : [reply]) {
        message.content += chunk.message.content;
        message.tool_calls.push(...(chunk.message.tool_calls ?? []));
      }
      if (message.tool_calls.length === 0) return message.content;
      messages.push(message);
      for (const call of message.tool_calls) {
        messages.push({ role: 'tool', tool_name: name, content: refund(call.function.arguments) });
      }
    }
  },

  'openai (chat)'({ url, model, prompt, stream }, refund) {
    const client = new OpenAI({ baseURL: `${url}/v1`, apiKey });
    const tools = [
      { type: 'function', function: { name, description, parameters, function: refund, parse: JSON.parse } },
    ];
    const messages = [{ role: 'user', content: prompt }];
    return client.chat.completions.runTools({ model, messages, tools, stream }).finalContent();
  },

  async 'openai (responses)'({ url, model, prompt, stream }, refund) {
    const { responses } = new OpenAI({ baseURL: `${url}/v1`, apiKey });
    const input = [{ role: 'user', content: prompt }];
    const request = { model, input, tools: [{ type: 'function', name, description, parameters }] };
    for (;;) {
      const response = await (stream ? responses.stream(request).finalResponse() : responses.create(request));
      const calls = response.output.filter((item) => item.type === 'function_call');
      if (calls.length === 0) return response.output_text;
      input.push(...response.output);
      for (const { call_id, arguments: args } of calls) {
        input.push({ type: 'function_call_output', call_id, output: refund(JSON.parse(args)) });
      }
    }
  },

  async '@anthropic-ai/sdk'({ url, model, prompt, stream }, refund) {
    const client = new Anthropic({ baseURL: url, apiKey });
    const tools = [betaZodTool({ name, description, inputSchema: schema, run: refund })];
    const messages = [{ role: 'user', content: prompt }];
    const last = await client.beta.messages.toolRunner({ model, max_tokens: 500, messages, tools, stream });
    return last.content.map((block) => block.text).join('');
  },

  async LangChain({ url, model, prompt, stream }, refund) {
    const agent = langchain.createAgent({
      model: new ChatOllama({ baseUrl: url, model }),
      tools: [langchain.tool(refund, { name, description, schema })],
    });
    const input = { messages: [{ role: 'user', content: prompt }] };
    if (!stream) return (await agent.invoke(input)).messages.at(-1).text;
    let state;
    for await (const [mode, value] of await agent.stream(input, { streamMode: ['messages', 'values'] })) {
      if (mode === 'values') state = value;
    }
    return state.messages.at(-1).text;
  },

  'Vercel AI SDK (Ollama)': (job, refund) => vercel(createOllama({ baseURL: `${job.url}/api` }), job, refund),
  'Vercel AI SDK (OpenAI)': (job, refund) => vercel(createOpenAI({ baseURL: `${job.url}/v1`, apiKey }), job, refund),
};

async function vercel(provider, { model, prompt, stream }, refund) {
  const request = {
    model: provider(model),
    prompt,
    tools: { [name]: ai.tool({ description, inputSchema: schema, execute: refund }) },
    stopWhen: ai.stepCountIs(5),
  };
  if (!stream) return (await ai.generateText(request)).text;
  const result = ai.streamText({ ...request, onError() {} });
  for await (const part of result.fullStream) if (part.type === 'error') throw part.error;
  return result.text;
}

async function run(job) {
  const ran = [];
  const refund = ({ order, amount }) => {
    ran.push([order, amount]);
    return `Paid back ${amount}.`;
  };
  try {
    return { ran, answer: await agents[job.client](job, refund) };
  } catch (error) {
    return { ran, error: error.message ?? JSON.stringify(error) };
  }
}

console.log(JSON.stringify(await Promise.all((await json(process.stdin)).map(run))));
