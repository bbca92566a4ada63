import { BlockList, isIPv6 } from 'node:net';
import { ShelflifeError } from '../policy/error.ts';

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

/** Whether a host name or an address, in brackets or not, can only mean this machine. */
export function isLoopback(host: string): boolean {
  const bare = host.replace(/^\[(.*)\]$/, '$1');
  return /^(.+\.)?localhost\.?$/i.test(bare) || LOOPBACK.check(bare, isIPv6(bare) ? 'ipv6' : 'ipv4');
}

/** Reads `PORT`, `:PORT`, `HOST:PORT` or `[::1]:PORT`. With no host it is loopback. */
export function parseAddress(text: string): { host: string; port: number } {
  const match = /^(?:(?:\[([\da-f:.]+)\]|([\w.-]*)):)?(\d{1,5})$/i.exec(text.trim());
  const port = Number(match?.[3]);
  if (match && port <= 65_535) return { host: match[1] || match[2] || '127.0.0.1', port };
  throw new ShelflifeError('USAGE', `${JSON.stringify(text)} is not an address to listen on.`, {
    hint: 'Write it like 9464, 0.0.0.0:9464 or [::1]:9464, with a port up to 65535.',
  });
}
