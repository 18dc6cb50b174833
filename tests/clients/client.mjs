// @ts-check
// Lists the tools and calls each one, in both protocol eras, over every transport.
import assert from "node:assert/strict";
import { Client, SSEClientTransport, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const env = /** @type {Record<string, string>} */ (process.env);
/** @type {Record<string, Record<string, unknown>>} */
const calls = JSON.parse(env.CALLS);
const transports = {
  stdio: () => new StdioClientTransport({ command: env.DATAGATE_BIN, env }),
  "streamable HTTP": () => new StreamableHTTPClientTransport(new URL("/mcp", env.ORIGIN)),
  SSE: () => new SSEClientTransport(new URL("/sse", env.ORIGIN)),
};
const eras = { legacy: {}, modern: { versionNegotiation: { mode: { pin: "2026-07-28" } } } };

for (const [era, options] of Object.entries(eras)) {
  for (const [name, transport] of Object.entries(transports)) {
    const client = new Client({ name: "datagate-tests", version: "1" }, options);
    await client.connect(transport());
    const { tools } = await client.listTools();
    assert.deepEqual(tools.map((tool) => tool.name).sort(), Object.keys(calls).sort());
    for (const tool of tools) {
      const [block] = (await client.callTool({ name: tool.name, arguments: calls[tool.name] })).content;
      assert(block.type === "text");
      const reply = JSON.parse(block.text);
      assert((reply.rows ?? reply.columns)?.length > 0, block.text);
    }
    assert((await client.callTool({ name: "select", arguments: { table: "absent" } })).isError);
    await client.close();
    console.log(`TypeScript, ${era}, ${name}: ${tools.length} tools answered`);
  }
}
