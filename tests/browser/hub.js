// A server on loopback that answers as Hugging Face does.

import { once } from "node:events";
import { createServer } from "node:http";

/** `files` maps a path to its bytes, to a status, or to a function that answers. Other models are refused. */
export async function startHub(files) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request);
    const path = request.url.slice(1);
    const isKnown = Object.keys(files).some((known) => path.startsWith(known.split("/resolve/")[0]));
    const answer = files[path] ?? (isKnown ? 404 : 401);
    response.setHeader("Access-Control-Allow-Origin", "*");
    if (typeof answer === "function") answer(response);
    else if (typeof answer === "number") response.writeHead(answer).end();
    else response.end(answer);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const address = `http://127.0.0.1:${server.address().port}`;
  return {
    address,
    requests,
    stop() {
      server.closeAllConnections();
      server.close();
    },
  };
}
