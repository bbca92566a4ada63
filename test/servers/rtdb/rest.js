// The REST API, from Google's reference. Paging a shallow read is not in it: that is as Google's own CLI does it.
import { text } from 'node:stream/consumers';
import { merged } from './database.js';
import { etagOf, nodeAt, toJson, toPath } from './nodes.js';
import { Refusal, unimplemented } from './refusal.js';
import { select } from './tree.js';

const FILTERS = ['orderBy', 'startAt', 'startAfter', 'endAt', 'endBefore', 'equalTo', 'limitToFirst', 'limitToLast'];
const OTHERS = ['ns', 'shallow', 'print', 'writeSizeLimit', 'timeout', 'format', 'auth_variable_override'];
const SPECIAL_INDEXES = { $key: '.key', $value: '.value', $priority: '.priority' };
/** About what the headers of an answer weigh. */
const HEADER_BYTES = 300;

function toQuery(parameters) {
  const given = FILTERS.filter((name) => name in parameters);
  if (given.length === 0) return undefined;
  if (!parameters.orderBy)
    throw new Refusal('invalid', 'orderBy must be defined when other query parameters are defined');
  const filters = Object.fromEntries(given.map((name) => [name, JSON.parse(parameters[name])]));
  const first = (...names) => filters[names.find((name) => name in filters)];
  return {
    i: SPECIAL_INDEXES[filters.orderBy] ?? filters.orderBy,
    sp: first('startAt', 'startAfter', 'equalTo'),
    sn: 'startAfter' in filters ? '[MAX_NAME]' : undefined,
    sin: !('startAfter' in filters),
    ep: first('endAt', 'endBefore', 'equalTo'),
    en: 'endBefore' in filters ? '[MIN_NAME]' : undefined,
    ein: !('endBefore' in filters),
    l: first('limitToFirst', 'limitToLast'),
    vf: 'limitToLast' in filters ? 'r' : 'l',
  };
}

function shallow(node, { startAfter, limitToFirst, ...others }) {
  if (FILTERS.some((name) => name in others)) throw new Refusal('invalid', 'shallow cannot be mixed with a query');
  if (!(node instanceof Map)) return node ?? null;
  const page = select(node, { i: '.key', sp: startAfter, sin: false, l: limitToFirst && Number(limitToFirst) });
  return page ? Object.fromEntries([...page].map(([key, child]) => [key, child instanceof Map || child])) : null;
}

/** Gives the status, the body and the ETag. */
function carryOut(database, { method, headers }, path, parameters, data) {
  const current = () => nodeAt(database.root, path);
  const tag = () => (headers['x-firebase-etag'] || headers['if-match'] ? etagOf(current()) : undefined);
  if (headers['if-match']) {
    if (method !== 'PUT' && method !== 'DELETE') throw new Refusal('invalid', `if-match does not go with ${method}`);
    if (headers['if-match'] !== tag()) return [412, toJson(current(), true), tag()];
  }
  if (method === 'GET') {
    if (parameters.shallow) return [200, shallow(current(), parameters)];
    return [200, toJson(database.read(path, toQuery(parameters)), true), tag()];
  }
  if (!['PUT', 'PATCH', 'DELETE'].includes(method)) throw unimplemented(method);
  database.write(method === 'PATCH' && data ? merged(path, data) : [[path, data]], parameters.writeSizeLimit);
  return [200, method === 'PATCH' ? data : toJson(current(), true), tag()];
}

export async function serveRest(database, request, response, url) {
  const parameters = Object.fromEntries(url.searchParams);
  const body = await text(request);
  database.traffic.received += Buffer.byteLength(body);

  function send(status, content, etag) {
    database.traffic.sent += HEADER_BYTES + Buffer.byteLength(content);
    const date = new Date(database.now()).toUTCString();
    response.writeHead(status, { 'content-type': 'application/json', date, ...(etag && { etag }) }).end(content);
  }

  try {
    const unknown = Object.keys(parameters).find((name) => !FILTERS.includes(name) && !OTHERS.includes(name));
    if (unknown || !url.pathname.endsWith('.json')) throw unimplemented(unknown ?? url.pathname);
    if (request.headers.accept === 'text/event-stream') throw unimplemented('streaming');
    const path = toPath(url.pathname.slice(0, -'.json'.length)).map(decodeURIComponent);
    const isRules = path.join('/') === '.settings/rules';
    const data = body && !isRules ? JSON.parse(body) : null;
    const kind = request.method === 'GET' ? 'read' : 'write';
    const fault = await database.admit({ kind, via: 'rest', path: path.join('/'), data });
    if (fault === 'hang') return;
    if (fault === 'disconnect') return void request.socket.destroy();
    if (isRules) {
      if (kind === 'write') database.rules = body;
      return send(200, kind === 'write' ? '{"status":"ok"}' : database.rules);
    }
    const [status, json, etag] = carryOut(database, request, path, parameters, data);
    if (fault === 'lose-reply') request.socket.destroy();
    else if (status === 200 && parameters.print === 'silent') send(204, '');
    else send(status, JSON.stringify(json), etag);
  } catch (error) {
    if (!(error instanceof Refusal || error instanceof SyntaxError)) throw error;
    send(error.http ?? 400, JSON.stringify({ error: error.message }));
  }
}
