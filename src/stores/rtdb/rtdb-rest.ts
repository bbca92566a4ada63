import http, { type Agent, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { text as readText } from 'node:stream/consumers';
import type { AppOptions } from 'firebase-admin/app';
import { HttpsProxyAgent } from 'https-proxy-agent';
import pLimit from 'p-limit';
import { ShelflifeError } from '../../policy/error.ts';
import { noToken, translate, unreachable } from './rtdb-errors.ts';
import { segmentsOf } from './rtdb-keys.ts';

/** The milliseconds for which the database may be silent before it counts as away. */
export const PATIENCE = 8000;

export interface RestRequest {
  readonly query?: Readonly<Record<string, string | number | boolean | undefined>>;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: unknown;
  /** Use the credentials as they are, without the app's `databaseAuthVariableOverride`. */
  readonly asAdmin?: boolean;
}

export interface RestAnswer {
  /** False if the condition in an `if-match` header did not hold. */
  readonly ok: boolean;
  readonly text: string;
  readonly etag: string | null;
}

export type Rest = (
  method: 'GET' | 'PUT' | 'PATCH' | 'DELETE',
  path: string,
  request?: RestRequest,
) => Promise<RestAnswer>;

function reasonIn(text: string): string {
  return /"error"\s*:\s*"((?:[^"\\]|\\.)*)"/.exec(text)?.[1]?.replaceAll('\\"', '"') ?? text;
}

/** The proxy through which the SDK's socket goes: it reads these variables, and not NO_PROXY. */
function proxyFor({ protocol }: URL): Agent | undefined {
  const { env } = process;
  const proxy = protocol === 'https:' ? env.HTTPS_PROXY || env.https_proxy : env.HTTP_PROXY || env.http_proxy;
  if (!proxy) return undefined;
  if (URL.canParse(proxy)) return new HttpsProxyAgent(proxy, { keepAlive: true });
  throw new ShelflifeError('CONFIG', `${protocol === 'https:' ? 'HTTPS' : 'HTTP'}_PROXY is not an address.`, {
    hint: 'Set it like this: http://proxy.example.com:3128',
  });
}

/** The REST API, for what the SDK lacks: shallow reads, a limit on a write's size, and a reason for not connecting. */
export function restClient(url: URL, label: string, options: AppOptions): Rest {
  const inTurn = pLimit(16);
  const { request } = url.protocol === 'https:' ? https : http;
  const agent = proxyFor(url);

  async function token(signal: AbortSignal): Promise<string | undefined> {
    // Plain HTTP is an emulator, to which the SDK too sends this word and never a real token.
    if (url.protocol === 'http:') return 'owner';
    const { credential } = options;
    const given = await new Promise<{ access_token: string } | undefined>((resolve, reject) => {
      signal.addEventListener('abort', () => reject(new Error('ETIMEDOUT')));
      Promise.resolve(credential?.getAccessToken()).then(resolve, reject);
    }).catch((cause) => Promise.reject(noToken(label, cause)));
    return given?.access_token;
  }

  const send: Rest = async (method, path, { query, headers, body, asAdmin } = {}) => {
    const address = new URL(url);
    address.pathname = `/${segmentsOf(path).map(encodeURIComponent).join('/')}.json`;
    const override = asAdmin ? undefined : JSON.stringify(options.databaseAuthVariableOverride);
    for (const [name, value] of Object.entries({ ...query, auth_variable_override: override })) {
      if (value !== undefined) address.search += `${address.search && '&'}${name}=${encodeURIComponent(value)}`;
    }
    const signal = AbortSignal.timeout(PATIENCE);
    const authorization = `Bearer ${await token(signal)}`;
    let response: IncomingMessage;
    let text: string;
    try {
      response = await new Promise((resolve, reject) => {
        const how = { method, headers: { ...headers, authorization }, agent, signal };
        request(address, how, resolve).on('error', reject).end(JSON.stringify(body));
      });
      text = await readText(response);
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      throw unreachable(label, signal.aborted ? 'it does not answer' : (code ?? message), error);
    }
    const status = response.statusCode as number;
    const ok = status < 300;
    if (!ok && status !== 412) throw translate(label, path, reasonIn(text), status);
    return { ok, text, etag: response.headers.etag ?? null };
  };
  return (...call) => inTurn(send, ...call);
}
