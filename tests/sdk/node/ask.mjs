import OpenAI from "openai";

const [baseURL, seconds, body] = process.argv.slice(2);
const client = new OpenAI({ baseURL, apiKey: "unused", timeout: Number(seconds) * 1000 });
const reply = await client.chat.completions.create({ model: "RH", ...JSON.parse(body) });
console.log(reply.choices[0].message.content);
