import { createOpenAI } from "@ai-sdk/openai";
import { generateText, Output, stepCountIs, streamText, tool } from "ai";
import OpenAI from "openai";
import { zodFunction, zodResponseFormat, zodTextFormat } from "openai/helpers/zod";
import { z } from "zod";

const settings = { baseURL: process.argv[2], apiKey: "unused" };
const place = z.object({ city: z.string() });
const forecast = ({ city }) => `cold in ${city}`;

const client = new OpenAI(settings);
const [input, messages] = ["Go.", [{ role: "user", content: "Go." }]];
const streamed = await client.responses.stream({ model: "RH", input }).finalResponse();
const parsed = await client.responses.parse({ model: "RH", input, text: { format: zodTextFormat(place, "place") } });
const chat = await client.chat.completions.parse({ model: "RH", messages, response_format: zodResponseFormat(place, "place") });
const tools = [zodFunction({ name: "weather", parameters: place, function: forecast })];
const runner = client.chat.completions.runTools({ model: "RH", messages, tools, stream: true });

const model = createOpenAI(settings)("RH");
const weather = tool({ inputSchema: place, execute: forecast });
const task = { model, prompt: input, tools: { weather }, stopWhen: stepCountIs(3) };

console.log(
  JSON.stringify({
    responsesStream: streamed.output.at(-1).content[0].text,
    responsesParse: parsed.output_parsed,
    chatParse: chat.choices[0].message.parsed,
    chatRunTools: await runner.finalContent(),
    vercelText: (await generateText(task)).text,
    vercelStream: await streamText(task).text,
    vercelObject: (await generateText({ model, prompt: input, output: Output.object({ schema: place }) })).output,
  }),
);
