// Version 5 of the WebSocket protocol, as PersistentConnection in @firebase/database speaks it.
import { randomUUID } from 'node:crypto';
import { merged } from './database.js';
import { Listener } from './listener.js';
import { hashOf, nodeAt, startsWith, toJson, toPath } from './nodes.js';
import { Refusal, unimplemented } from './refusal.js';

const KINDS = { g: 'read', q: 'read', p: 'write', m: 'write' };

/** A long message comes as a count and then that many frames. "0" keeps the connection alive. */
function joinFrames(deliver) {
  let frames = [];
  let wanted = 0;
  return (frame) => {
    if (wanted === 0 && /^\d{1,6}$/.test(frame)) {
      wanted = Number(frame);
    } else if (frames.push(frame) >= wanted) {
      deliver(JSON.parse(frames.join('')));
      [frames, wanted] = [[], 0];
    }
  };
}

export function serveSocket(database, socket, host) {
  const listeners = new Map();
  let lastWill = [];

  function send(t, d) {
    const text = JSON.stringify({ t, d });
    database.traffic.sent += Buffer.byteLength(text);
    socket.send(text);
  }

  function unlisten(id) {
    database.listeners.delete(listeners.get(id));
    listeners.delete(id);
  }

  const actions = {
    auth: () => ({ auth: null }),
    gauth: () => ({ auth: null }),
    s: () => '',
    g: (path, { q }) => toJson(database.read(path, Object.keys(q).length > 0 ? q : undefined)),
    q(path, { p, q, t, h }) {
      // With no index, the server sends the whole node and leaves the filtering to the client.
      const indexed = !q || database.isIndexed(path, q);
      const push = (a, d) => send('d', { a, b: { p, d, t: indexed ? t : undefined } });
      const listener = new Listener(database, path, indexed ? q : undefined, push);
      listener.start(h);
      unlisten(`${t}:${p}`);
      listeners.set(`${t}:${p}`, listener);
      database.listeners.add(listener);
      return indexed ? {} : { w: ['no_index'] };
    },
    n: (_path, { p, t }) => unlisten(`${t}:${p}`),
    p(path, { d, h }) {
      if (h !== undefined && h !== hashOf(nodeAt(database.root, path))) throw new Refusal('datastale');
      database.write([[path, d]]);
    },
    m: (path, { d }) => database.write(merged(path, d)),
    o: (path, { d }) => void lastWill.push([path, d]),
    om: (path, { d }) => void lastWill.push(...merged(path, d)),
    oc(path) {
      lastWill = lastWill.filter(([target]) => !startsWith(target, path));
    },
  };

  async function answer({ r, a, b }) {
    const path = toPath(b.p ?? '');
    let fault;
    let reply;
    try {
      if (!actions[a]) throw unimplemented(`the action "${a}"`);
      if (KINDS[a]) fault = await database.admit({ kind: KINDS[a], via: 'socket', path: path.join('/'), data: b.d });
      if (fault === 'hang' || socket.readyState !== socket.OPEN) return;
      if (fault !== 'disconnect') reply = { s: 'ok', d: actions[a](path, b) };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      reply = { s: error.status, d: error.message };
    }
    if (fault) socket.terminate();
    else send('d', { r, b: reply });
  }

  // One client's requests are carried out in the order in which it sent them.
  let turn = Promise.resolve();
  const receive = joinFrames(({ t, d }) => {
    if (t === 'c') send('c', { t: 'o', d: null });
    else turn = turn.then(() => answer(d));
  });
  const observer = (paths) => {
    for (const listener of listeners.values()) listener.written(paths);
  };

  database.traffic.connections++;
  database.observers.add(observer);
  socket.on('error', () => socket.terminate());
  socket.on('message', (frame) => {
    database.traffic.received += frame.length;
    receive(frame.toString());
  });
  socket.on('close', () => {
    database.observers.delete(observer);
    for (const id of listeners.keys()) unlisten(id);
    for (const change of lastWill) database.write([change], 'unlimited');
  });
  send('c', { t: 'h', d: { ts: database.now(), v: '5', h: host, s: randomUUID() } });
}
