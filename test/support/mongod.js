// Real MongoDB servers on 127.0.0.1, for tests and benchmarks. Each `start…` gives `{ url, nodes, close() }`:
// `url` names no database, and each node has `port`, `url`, `stop()`, `kill()` and `restart()`.
// Fail points are on, and the TTL monitor is off until `setParameter` turns it on.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { MongoClient } from 'mongodb';
import { mongodBinary } from './mongod-binary.js';

const PATIENCE = 180_000;
const running = new Set();

process.on('exit', () => {
  for (const node of running) node.abandon();
});

/** A port that nothing listens on. */
export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** A server's address with a database in it. */
export const withDatabase = (url, name) => url.replace(/^(mongodb:\/\/[^/?]+)\/?[^?]*/, `$1/${name}`);

/** Runs one command on `admin`, over a connection of its own. */
export async function admin(url, command) {
  const client = new MongoClient(url, { serverSelectionTimeoutMS: 5000 });
  try {
    return await client.db('admin').command(command);
  } finally {
    await client.close();
  }
}

async function until(what, check) {
  for (const end = Date.now() + PATIENCE; Date.now() < end; await sleep(100)) {
    const result = await check();
    if (result) return result;
  }
  throw new Error(`Gave up waiting for ${what}.`);
}

class ServerProcess {
  #argv;
  #dir = mkdtempSync(join(tmpdir(), 'shelflife-mongod-'));
  #child;
  #exited;

  constructor(command, program, port, args) {
    const parameters = ['enableTestCommands=1', 'diagnosticDataCollectionEnabled=false'];
    if (program === 'mongod') parameters.push('ttlMonitorEnabled=false');
    this.port = port;
    this.url = `mongodb://127.0.0.1:${port}/?directConnection=true`;
    this.#argv = [
      ...command(program),
      ...['--bind_ip', '127.0.0.1', '--port', String(port), '--nounixsocket', '--quiet'],
      ...['--logpath', join(this.#dir, 'log'), '--slowms', '60000'],
      ...(program === 'mongod' ? ['--dbpath', this.#dir] : []),
      ...parameters.flatMap((parameter) => ['--setParameter', parameter]),
      ...args,
    ];
  }

  #log() {
    return readFileSync(join(this.#dir, 'log'), { encoding: 'utf8', flag: 'a+' });
  }

  /** Starts it on its port and its data, after stopping it if it runs. */
  async restart() {
    await this.stop();
    rmSync(join(this.#dir, 'log'), { force: true });
    const child = spawn(this.#argv[0], this.#argv.slice(1), { stdio: ['ignore', 'ignore', 'inherit'] });
    this.#child = child;
    running.add(this);
    await once(child, 'spawn');
    this.#exited = once(child, 'exit');
    await until(`the server on port ${this.port}`, () => {
      if (child.exitCode !== null || child.signalCode) {
        throw new Error(`${this.#argv.join(' ')} has ended:\n${this.#log().slice(-3000)}`);
      }
      return this.#log().includes('Waiting for connections');
    });
  }

  async stop(signal = 'SIGTERM') {
    this.#child?.kill(signal);
    await this.#exited;
  }

  kill() {
    return this.stop('SIGKILL');
  }

  abandon() {
    this.#child?.kill('SIGKILL');
    rmSync(this.#dir, { recursive: true, force: true, maxRetries: 5 });
    running.delete(this);
  }
}

/** Has `build` start nodes and give the rest of the result. If it fails, the nodes do not stay behind. */
async function deploy(build) {
  const { command, emulated } = await mongodBinary();
  const nodes = [];
  const start = async (program, args, port) => {
    const node = new ServerProcess(command, program, port ?? (await freePort()), args);
    nodes.push(node);
    await node.restart();
    return node;
  };
  const close = async () => {
    await Promise.all(nodes.map((node) => node.kill()));
    for (const node of nodes) node.abandon();
  };
  try {
    return { nodes, emulated, close, ...(await build(start)) };
  } catch (error) {
    await close();
    throw error;
  }
}

async function replicaSet(start, { name, size = 1, args = [], port }) {
  const common = [
    '--replSet',
    name,
    '--oplogSize',
    '1024',
    '--setParameter',
    'shutdownTimeoutMillisForSignaledShutdown=100',
  ];
  const members = await Promise.all(Array.from({ length: size }, () => start('mongod', [...common, ...args], port)));
  const hosts = members.map((node) => `127.0.0.1:${node.port}`);
  const settings = { electionTimeoutMillis: 4000, heartbeatIntervalMillis: size > 1 ? 500 : 2000 };
  await admin(members[0].url, {
    replSetInitiate: { _id: name, members: hosts.map((host, _id) => ({ _id, host })), settings },
  });
  const hellos = () => Promise.all(members.map((node) => admin(node.url, { hello: 1 }).catch(() => ({}))));
  const primary = () =>
    until('a primary', async () => members[(await hellos()).findIndex((one) => one.isWritablePrimary)]);
  await until('all members', async () => (await hellos()).every((one) => one.isWritablePrimary || one.secondary));
  await primary();
  return { url: `mongodb://${hosts}/?replicaSet=${name}`, seeds: `${name}/${hosts}`, primary };
}

export function startStandalone({ args = [] } = {}) {
  return deploy(async (start) => ({ url: `mongodb://127.0.0.1:${(await start('mongod', args)).port}/` }));
}

/** Also gives `primary()`, which waits for one and gives its node. */
export function startReplicaSet({ size = 1, args = [], port = undefined } = {}) {
  return deploy((start) => replicaSet(start, { name: 'rs', size, args, port }));
}

/** A standalone that asks for passwords. `url` is root's, and `urlFor(user, password)` that of a user in `admin`. */
export function startWithAuth() {
  return deploy(async (start) => {
    const node = await start('mongod', ['--auth']);
    const urlFor = (user, password) =>
      `mongodb://${user}:${encodeURIComponent(password)}@127.0.0.1:${node.port}/?authSource=admin`;
    await admin(node.url, { createUser: 'root', pwd: 'root-password', roles: ['root'] });
    return { url: urlFor('root', 'root-password'), urlFor };
  });
}

/** A mongos over two one-node shards, which are named `shard0` and `shard1`. */
export function startCluster() {
  return deploy(async (start) => {
    const [config, ...shards] = await Promise.all([
      replicaSet(start, { name: 'config', args: ['--configsvr'] }),
      ...['shard0', 'shard1'].map((name) => replicaSet(start, { name, args: ['--shardsvr'] })),
    ]);
    const url = `mongodb://127.0.0.1:${(await start('mongos', ['--configdb', config.seeds])).port}/`;
    for (const { seeds } of shards) await admin(url, { addShard: seeds });
    return { url };
  });
}
