"""Each client's ordinary tool loop. Reads jobs as JSON from stdin, and prints what each one ran and answered."""

import asyncio
import json
import sys

import ollama
from langchain.agents import create_agent
from langchain_ollama import ChatOllama
from pydantic_ai import Agent
from pydantic_ai.models.ollama import OllamaModel
from pydantic_ai.providers.ollama import OllamaProvider


async def with_ollama(refund, url, model, prompt, stream):
    client = ollama.AsyncClient(host=url)
    messages = [{"role": "user", "content": prompt}]
    while True:
        reply = await client.chat(model, messages, tools=[refund], stream=stream)
        parts = [chunk.message async for chunk in reply] if stream else [reply.message]
        content = "".join(part.content for part in parts)
        calls = [call for part in parts for call in part.tool_calls or []]
        if not calls:
            return content
        messages.append({"role": "assistant", "content": content, "tool_calls": calls})
        for call in calls:
            messages.append({"role": "tool", "tool_name": "refund", "content": refund(**call.function.arguments)})


async def with_langchain(refund, url, model, prompt, stream):
    agent = create_agent(ChatOllama(base_url=url, model=model), [refund])
    question = {"messages": [{"role": "user", "content": prompt}]}
    if stream:
        steps = agent.astream(question, stream_mode=["messages", "values"])
        state = [value async for mode, value in steps if mode == "values"][-1]
    else:
        state = await agent.ainvoke(question)
    return state["messages"][-1].content


async def with_pydantic_ai(refund, url, model, prompt, stream):
    async def watch(_context, events):
        async for _event in events:
            pass

    agent = Agent(OllamaModel(model, provider=OllamaProvider(base_url=f"{url}/v1")), tools=[refund])
    result = await agent.run(prompt, event_stream_handler=watch if stream else None)
    return result.output


AGENTS = {"ollama": with_ollama, "langchain-ollama": with_langchain, "Pydantic AI": with_pydantic_ai}


async def run(job):
    ran = []

    def refund(order: int, amount: int) -> str:
        """Refund an order"""
        ran.append([order, amount])
        return f"Paid back {amount}."

    try:
        answer = await AGENTS[job["client"]](refund, job["url"], job["model"], job["prompt"], job["stream"])
        return {"ran": ran, "answer": answer}
    except Exception as error:
        return {"ran": ran, "error": repr(error)}


async def main():
    print(json.dumps(await asyncio.gather(*map(run, json.load(sys.stdin)))))


asyncio.run(main())
