import { createHash, timingSafeEqual } from 'node:crypto';
import type { Context } from 'hono';
import { getCookie, setCookie } from 'hono/cookie';
import { ShelflifeError } from '../../policy/error.ts';

/** Who may see the dashboard. There is no default, because only you know who can reach your server. */
export type Access =
  | {
      /** Visitors give it once in a form or as `?token=`; programs send it as a bearer token. */
      readonly token: string;
      readonly authorize?: undefined;
    }
  | {
      /** Decides on each request. Behind your own login middleware, `() => true`. */
      readonly authorize: (request: Request) => boolean | Promise<boolean>;
      readonly token?: undefined;
    };

export interface Gate {
  admits(c: Context): boolean | Promise<boolean>;
  /** Trades a right `?token=` for a cookie, so that the token need not stay in the address bar. */
  signIn?(c: Context): boolean;
}

const SHORTEST_TOKEN = 8;

export function checkToken(token: unknown): asserts token is string {
  if (typeof token === 'string' && token.length >= SHORTEST_TOKEN) return;
  throw new ShelflifeError('USAGE', `The dashboard needs a token of at least ${SHORTEST_TOKEN} characters.`, {
    hint: 'Make one with: openssl rand -hex 24. In your own server, an `authorize` function can take its place.',
  });
}

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
const same = (given: string | undefined, secret: string): boolean =>
  given !== undefined && timingSafeEqual(digest(given), digest(secret));

export function createGate(access: Access | undefined): Gate {
  if (access?.authorize) return { admits: async (c) => (await access.authorize(c.req.raw)) === true };
  const token = access?.token;
  checkToken(token);
  const pass = digest(`cookie:${token}`).toString('base64url');
  // Cookies are shared among the ports of a host, so each token has its own.
  const cookie = `shelflife_${digest(pass).toString('hex', 0, 4)}`;
  return {
    admits: (c) =>
      same(getCookie(c, cookie), pass) || same(/^Bearer (.+)$/i.exec(c.req.header('authorization') ?? '')?.[1], token),
    signIn(c) {
      // A base64 token that is pasted into an address has its plus signs read as spaces.
      if (!same(c.req.query('token')?.replaceAll(' ', '+'), token.replaceAll(' ', '+'))) return false;
      setCookie(c, cookie, pass, { httpOnly: true, sameSite: 'Lax', secure: c.req.url.startsWith('https:') });
      return true;
    },
  };
}
