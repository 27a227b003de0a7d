// Usage: API FROM TO. Gets one URL, and puts what it got at the other.

const { buffer } = require("node:stream/consumers");

const apis = {
  async fetch(url, method, body) {
    const response = await fetch(url, { method, body });
    return Buffer.from(await response.arrayBuffer());
  },

  https(url, method, body) {
    return new Promise((resolve, reject) => {
      require("node:https")
        .request(url, { method }, (response) => resolve(buffer(response)))
        .on("error", reject)
        .end(body);
    });
  },

  async http2(url, method, body) {
    const session = require("node:http2").connect(url.origin);
    const stream = session.request({ ":method": method, ":path": url.pathname });
    const answer = await buffer(body ? stream.end(body) : stream);
    session.close();
    return answer;
  },
};

const [api, source, target] = process.argv.slice(2);
apis[api](new URL(source), "GET").then((body) => apis[api](new URL(target), "PUT", body));
