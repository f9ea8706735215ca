// Runs a function of an official SDK. Usage: ask_sdks.mjs FUNCTION < ARGUMENT; both ends are JSON.
import { readFileSync } from "node:fs";

const functions = {
  async verifyWebhook({ secret, body, headers }) {
    const { Webhook } = await import("standardwebhooks");
    try {
      return { payload: new Webhook(secret).verify(body, headers) };
    } catch (error) {
      return { error: error.message };
    }
  },
  // Each SDK's own rewriting of schemas into the subset that its API enforces.
  async makeStrict(schemas) {
    const { toStrictJsonSchema } = await import("openai/lib/transform");
    const { transformJSONSchema } = await import("@anthropic-ai/sdk/lib/transform-json-schema");
    return schemas.map((schema) => [toStrictJsonSchema(schema), transformJSONSchema(schema)]);
  },
  async send({ apiKey, openai, anthropic }) {
    const { OpenAI } = await import("openai");
    const { Anthropic } = await import("@anthropic-ai/sdk");
    await new OpenAI({ apiKey, baseURL: openai.url }).chat.completions.create(openai.body);
    await new Anthropic({ apiKey, baseURL: anthropic.url }).messages.create(anthropic.body);
    return null;
  },
};

console.log(JSON.stringify(await functions[process.argv[2]](JSON.parse(readFileSync(0, "utf8")))));
