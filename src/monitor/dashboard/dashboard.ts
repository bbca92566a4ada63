import type { IncomingMessage, ServerResponse } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { type Context, Hono } from 'hono';
import { secureHeaders } from 'hono/secure-headers';
import type { Monitored } from '../monitored.ts';
import { type Access, createGate } from './access.ts';
import { readAsset, readPage } from './files.ts';
import { createViews } from './views.ts';

/** The read-only dashboard. It works under any path, and must be given that path and all below it. */
export interface Dashboard {
  /** For Hono, Next.js and others that speak `Request` and `Response`. */
  readonly fetch: (request: Request) => Promise<Response>;
  /** For Express, Connect and `node:http`. */
  readonly node: (request: IncomingMessage, response: ServerResponse) => Promise<void>;
}

const SELF = ["'self'"];
const headers = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: SELF,
    baseUri: SELF,
    formAction: SELF,
    frameAncestors: SELF,
    objectSrc: ["'none'"],
    requireTrustedTypesFor: ["'script'"],
  },
  // That would speak for the whole of the user's site.
  strictTransportSecurity: false,
});

/** Makes the dashboard for mounting in your own server. It starts no timer, and needs no closing. */
export function dashboard(shelf: Monitored, access: Access): Dashboard {
  const gate = createGate(access);
  const views = createViews(shelf);

  const page = async (c: Context): Promise<Response> => {
    // Links are relative, so that neither the mount path nor a proxy's prefix need be known.
    const last = new URL(c.req.url).pathname.split('/').at(-1);
    const base = last ? `./${last}/` : './';
    if (gate.signIn?.(c)) return c.redirect(`./${last}`, 303);
    if (await gate.admits(c)) return c.html(await readPage('index.html', base));
    if (!gate.signIn) return c.text('Forbidden\n', 403);
    return c.html(await readPage('sign-in.html', base), 401, { 'www-authenticate': 'Bearer' });
  };
  const part = async (c: Context, name: string): Promise<Response> => {
    const asset = await readAsset(name);
    if (asset) return c.body(asset.text, 200, { 'content-type': asset.type });
    if (!(await gate.admits(c))) return c.text('Forbidden\n', gate.signIn ? 401 : 403);
    const view = await views.get(name)?.(c.req.query('policy'));
    return view ? c.json(view) : c.notFound();
  };

  const app = new Hono()
    .use(headers)
    .get('*', (c) => {
      c.header('cache-control', 'no-store');
      const name = /\/_\/([^/]*)$/.exec(c.req.path)?.[1];
      return name === undefined ? page(c) : part(c, name);
    })
    .all('*', (c) => c.text('The dashboard is read-only.\n', 405, { allow: 'GET, HEAD' }));

  const listener = getRequestListener(app.fetch, { overrideGlobalObjects: false });
  return {
    fetch: async (request) => app.fetch(request),
    node(request: IncomingMessage & { originalUrl?: string }, response) {
      // Express takes the mount path off, and with it the sign of whether the address ends in a slash.
      request.url = request.originalUrl ?? request.url;
      return listener(request, response);
    },
  };
}
