// Finds or installs the MongoDB server programs. There is no way to go without: the tests need the real thing.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';

const VERSION = '8.0.23';
const PREFIX = join(homedir(), '.cache', 'shelflife', `mongodb-${VERSION}`);

const onPath = (name) =>
  (process.env.PATH ?? '')
    .split(delimiter)
    .map((dir) => join(dir, name))
    .find(existsSync);

const native = (mongod) => ({
  emulated: false,
  command: (program) => [program === 'mongod' ? mongod : join(dirname(mongod), program)],
});

/** conda-forge has no build for Arm, so there its x86-64 build runs under qemu. */
function fromCondaForge() {
  const emulated = process.arch !== 'x64';
  const qemu = onPath('qemu-x86_64');
  if (process.platform !== 'linux' || (emulated && !qemu)) return undefined;
  const mongod = join(PREFIX, 'bin', 'mongod');
  if (!existsSync(mongod)) {
    if (!onPath('micromamba')) return undefined;
    const packages = [`mongodb=${VERSION}`, 'sysroot_linux-64=2.28'];
    execFileSync(
      'micromamba',
      ['create', '-y', '-p', PREFIX, '--platform', 'linux-64', '-c', 'conda-forge', ...packages],
      {
        env: { ...process.env, CONDA_OVERRIDE_GLIBC: '2.28' },
        stdio: ['ignore', 'ignore', 'inherit'],
      },
    );
  }
  if (!emulated) return native(mongod);
  const sysroot = join(PREFIX, 'x86_64-conda-linux-gnu', 'sysroot');
  return { emulated, command: (program) => [qemu, '-cpu', 'max', '-L', sysroot, join(PREFIX, 'bin', program)] };
}

async function download() {
  try {
    const { MongoBinary } = await import('mongodb-memory-server-core');
    return native(await MongoBinary.getPath({ version: VERSION }));
  } catch (cause) {
    throw new Error(
      'The tests need a mongod, and none could be found or downloaded. Put one on PATH, name one in ' +
        'SHELFLIFE_TEST_MONGOD, or install micromamba (and, on Arm, qemu-user).',
      { cause },
    );
  }
}

let found;

/** `{ emulated, command('mongod' | 'mongos') }`, where a command is the program and its first arguments. */
export function mongodBinary() {
  found ??= (async () => {
    const given = process.env.SHELFLIFE_TEST_MONGOD || onPath('mongod');
    return given ? native(given) : (fromCondaForge() ?? download());
  })();
  return found;
}
