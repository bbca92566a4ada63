import type { AppOptions } from 'firebase-admin/app';
import pLimit from 'p-limit';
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

/** The REST API, for what the SDK lacks: shallow reads, a limit on a write's size, and a reason for not connecting. */
export function restClient(url: URL, label: string, options: AppOptions): Rest {
  const inTurn = pLimit(16);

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
    let response: Response;
    let text: string;
    try {
      response = await fetch(address, {
        method,
        headers: { ...headers, authorization },
        body: JSON.stringify(body),
        signal,
      });
      text = await response.text();
    } catch (error) {
      const { code, message } = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
      throw unreachable(label, signal.aborted ? 'it does not answer' : (code ?? message), error);
    }
    if (!response.ok && response.status !== 412) throw translate(label, path, reasonIn(text), response.status);
    return { ok: response.ok, text, etag: response.headers.get('etag') };
  };
  return (...request) => inTurn(send, ...request);
}
