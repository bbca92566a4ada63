import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { Hono } from 'hono';
import { Registry } from 'prom-client';
import { ShelflifeError } from '../policy/error.ts';
import { checkedOptions, READ_LATER, TEXT } from '../policy/options.ts';
import { isLoopback, parseAddress } from './address.ts';
import { checkToken } from './dashboard/access.ts';
import { dashboard } from './dashboard/dashboard.ts';
import { liveStatus } from './live-status.ts';
import { addMetrics } from './metrics.ts';
import type { Monitored } from './monitored.ts';

export interface ListenOptions {
  /** `PORT`, `:PORT`, `HOST:PORT` or `[::1]:PORT`. With no host it is loopback; port 0 is any free port. */
  readonly address: string;
  /** What the dashboard asks for; `SHELFLIFE_TOKEN` by default. Beyond loopback, one is made up if there is none. */
  readonly token?: string;
}

export interface Listener {
  /** The dashboard's address. It holds the token only if that was made up, since nobody could know it otherwise. */
  readonly url: string;
  close(): Promise<void>;
}

const BIND_FAULTS: Record<string, [why: string, hint: string]> = {
  EADDRINUSE: ['the port is in use', 'Choose another port, or stop the program that has this one.'],
  EACCES: ['this user may not open that port', 'Choose a port above 1023.'],
};

async function bind(server: Server, address: string): Promise<AddressInfo> {
  const { host, port } = parseAddress(address);
  try {
    await once(server.listen(port, host), 'listening');
  } catch (cause) {
    const { code = '' } = cause as NodeJS.ErrnoException;
    const [why, hint] = BIND_FAULTS[code] ?? [code, 'Use an address of this machine, or 0.0.0.0 for all of them.'];
    throw new ShelflifeError('USAGE', `Cannot listen on ${address}: ${why}.`, { hint, cause });
  }
  return server.address() as AddressInfo;
}

function routes(shelf: Monitored, registry: Registry, loopback: boolean, token: string | undefined): Hono {
  const status = liveStatus(shelf);
  const page = dashboard(shelf, token ? { token } : { authorize: () => true });
  const app = new Hono();

  // A web page can point its own name at 127.0.0.1 and so read from it, but its name stays in the Host header.
  // The dashboard with a token needs no such check, and so can stand behind a proxy.
  for (const path of loopback ? (token ? ['/metrics', '/healthz'] : ['*']) : []) {
    app.use(path, async (c, next) =>
      isLoopback(new URL(c.req.url).hostname)
        ? next()
        : c.text('This server answers to localhost only. Behind a proxy, set SHELFLIFE_TOKEN.\n', 403),
    );
  }
  app.get('/metrics', async (c) => c.body(await registry.metrics(), 200, { 'content-type': registry.contentType }));
  // A held or late policy is no reason to restart a worker, so only a database that is away fails the check.
  app.get('/healthz', async (c) => {
    const { value } = await status();
    const away = !value || value.policies.some(({ error }) => error?.code === 'UNREACHABLE');
    return away ? c.json({ status: 'unreachable' }, 503) : c.json({ status: value.ok ? 'ok' : 'attention' });
  });
  app.on('ALL', ['/', '/_/*'], (c) => page.fetch(c.req.raw));
  return app;
}

/** Serves the dashboard at `/`, Prometheus metrics at `/metrics` and a health check at `/healthz`. */
export async function listen(shelf: Monitored, options: ListenOptions): Promise<Listener> {
  checkedOptions(options, { address: READ_LATER, token: TEXT });
  const given = options.token || process.env.SHELFLIFE_TOKEN || undefined;
  if (given) checkToken(given);
  const server = createServer();
  // What was bound decides, not what was typed: a name may stand for any address.
  const { address, port } = await bind(server, String(options.address));
  const loopback = isLoopback(address);
  const madeUp = given || loopback ? undefined : randomBytes(24).toString('base64url');

  const registry = new Registry();
  const removeMetrics = addMetrics(shelf, { registry });
  const app = routes(shelf, registry, loopback, given ?? madeUp);
  server.on('request', getRequestListener(app.fetch, { overrideGlobalObjects: false }));

  const host = ['0.0.0.0', '::'].includes(address) ? 'localhost' : isIPv6(address) ? `[${address}]` : address;
  return {
    url: `http://${host}:${port}/${madeUp ? `?token=${madeUp}` : ''}`,
    async close() {
      removeMetrics();
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}
