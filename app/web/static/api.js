// Every request of the page. The thread and run routes are those of a LangGraph server.

import { parse } from "./graph/json.js";
import { askForKey, authorization } from "./key.js";

const GRAPH = "dagrep";
const OURS = { client: "dagrep-chat" };
// Every server sends a heartbeat more often than this.
const SILENCE_MS = 45_000;

/** `status` is 0 where no reply came. */
export class ApiError extends Error {
  constructor(status, message = "The server cannot be reached.") {
    super(message);
    this.status = status;
  }

  /** Whether the same request may work in a moment. */
  get passing() {
    return [0, 502, 503, 504].includes(this.status);
  }
}

/** For `.catch`: hands the sentence of a failed request to `show`. A fault of the page goes on. */
export const explained = (show) => (error) => {
  if (!(error instanceof ApiError)) throw error;
  show(error.message);
};

const unreachable = () => Promise.reject(new ApiError(0));

async function send(method, path, { body, signal, headers } = {}) {
  for (;;) {
    const key = authorization();
    const response = await fetch(path, {
      method,
      signal,
      cache: "no-store",
      body: body && JSON.stringify(body),
      headers: {
        ...headers,
        ...(body && { "content-type": "application/json" }),
        ...(key && { authorization: key }),
      },
    }).catch(unreachable);
    if (response.ok) return response;
    if (response.status !== 401) throw await refusal(response);
    await askForKey(key);
  }
}

async function refusal(response) {
  const body = await response.json().catch(() => null);
  const reason = [body?.detail, body?.message].find((text) => typeof text === "string");
  return new ApiError(response.status, reason ?? `The server answered ${response.status}.`);
}

const json = async (method, path, body) => (await send(method, path, { body })).text().then(parse).catch(unreachable);
const thread = (id) => `threads/${encodeURIComponent(id)}`;

export const about = () => json("GET", "chat/about");

// What a path or a kept run means depends on the open conversation.
export const openThread = () => new URLSearchParams(location.search).get("c") || null;
const query = (fields) => new URLSearchParams(Object.entries(fields).filter(([, value]) => value));
const kept = (id) => `chat/${thread(openThread())}/kept/${encodeURIComponent(id)}`;

export const readFile = (fields) => json("GET", `chat/file?${query({ ...fields, thread: openThread() })}`);
export const readPage = (fields) => json("GET", `chat/page?${query({ ...fields, thread: openThread() })}`);
export const readRecord = async (id) => (await json("GET", kept(id))).record;
export const readRows = (id, fields) => json("GET", `${kept(id)}/rows?${query(fields)}`);
export const readWrites = async (id) => (await json("GET", `chat/${thread(id)}/writes`)).writes;

/** A result as a file or a picture. It is fetched, since a link could not carry the key. */
export async function readResult(id, format, fields) {
  const response = await send("GET", `${kept(id)}/file.${format}?${query(fields)}`);
  const name = /filename="(.*)"/.exec(response.headers.get("content-disposition"))?.[1] ?? `chart.${format}`;
  const blob = await response.blob().catch(unreachable);
  return new File([blob], name, { type: blob.type });
}

export const listThreads = (offset, limit) =>
  json("POST", "threads/search", { metadata: OURS, offset, limit, sort_by: "updated_at", sort_order: "desc" });
export const createThread = (title) => json("POST", "threads", { metadata: { ...OURS, title } });
export const renameThread = (id, title) => json("PATCH", thread(id), { metadata: { title } });
export const deleteThread = (id) => send("DELETE", thread(id));
export const readState = (id) => json("GET", `${thread(id)}/state`);

/** The newest first. */
export const listRuns = (id) => json("GET", `${thread(id)}/runs?limit=50`);
export const cancelRun = (id, run) => send("POST", `${thread(id)}/runs/${run}/cancel`);

/** The run belongs to no connection, so it goes on whatever happens to this page. */
export const startRun = (id, request) =>
  json("POST", `${thread(id)}/runs`, {
    ...request,
    assistant_id: GRAPH,
    stream_mode: ["custom"],
    stream_resumable: true,
    multitask_strategy: "reject",
  });

/** Yields `{id, name, data}` for each event of a run, from its first until the run ends. */
export async function* runEvents(id, run, signal) {
  const headers = { "last-event-id": "0" }; // without it, a LangGraph server sends only new events
  const response = await send("GET", `${thread(id)}/runs/${run}/stream`, { signal, headers });
  let event = { data: [] };
  for await (const line of lines(response)) {
    const [, field, value] = /^([^:]*):? ?(.*)$/s.exec(line);
    if (field === "data") event.data.push(value);
    else if (field === "id" || field === "event") event[field] = value;
    else if (!line) {
      const data = event.data.join("\n");
      if (data) yield { id: event.id, name: event.event?.split("|")[0], data: parse(data) };
      event = { data: [] };
    }
  }
}

async function* lines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ;) {
    // A connection can die without a word, as when a laptop sleeps.
    const watchdog = setTimeout(() => reader.cancel(), SILENCE_MS);
    const { value, done } = await reader
      .read()
      .catch(unreachable)
      .finally(() => clearTimeout(watchdog));
    if (done) return;
    const parts = (rest + value).split(/\r?\n/);
    rest = parts.pop();
    yield* parts;
  }
}
