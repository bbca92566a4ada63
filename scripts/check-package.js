// Installs the package outside the checkout, from `npm pack` and from a git URL, and uses it as a stranger would.
// It needs the npm registry, which is why it is not one of the tests.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const entries = Object.keys(manifest.exports)
  .filter((path) => !path.endsWith('.json'))
  .map((path) => `shelflife${path.slice(1)}`);
const scratch = mkdtempSync(join(tmpdir(), 'shelflife-package-'));
const run = (cwd, file, ...args) =>
  execFileSync(file, args, { cwd, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] });
const node = (cwd, type, code) => run(cwd, process.execPath, `--input-type=${type}`, '-e', code);

function install(name, source) {
  const app = join(scratch, name);
  mkdirSync(app);
  writeFileSync(join(app, 'package.json'), '{ "private": true }');
  run(app, 'npm', 'install', '--loglevel=error', source);
  return app;
}

function checkCommand(app) {
  const sql = (code) => node(app, 'commonjs', `const db = new (require('better-sqlite3'))('app.db'); ${code}`).trim();
  sql(`db.exec("CREATE TABLE codes (id, at); INSERT INTO codes VALUES ('old', 1e12), ('live', 9e12)")`);
  writeFileSync(join(app, 'shelflife.yaml'), 'store: sqlite:app.db\npolicies:\n  codes: { expireAt: at }\n');
  assert.equal(JSON.parse(run(app, 'npx', '--no-install', 'shelflife', 'sweep', '--json')).removed, 1);
  assert.equal(sql(`console.log(db.prepare('SELECT group_concat(id) FROM codes').pluck().get())`), 'live');
  assert.match(run(app, 'npx', '--no-install', 'shelflife', 'demo', '--for', '1s', '--listen', '0'), /dashboard is at/);
}

function checkTypes(app, names) {
  const imports = names.map((name, n) => `import * as m${n} from '${name}';\nexport const e${n}: object = m${n};`);
  const use = `const shelf = m0.shelflife({ policies: { codes: { expireAt: 'at' } } });
    shelf.records('codes');
    // @ts-expect-error policy names are checked
    shelf.records('cods');`;
  for (const file of ['use.mts', 'use.cts']) writeFileSync(join(app, file), `${imports.join('\n')}\n${use}`);
  const tsc = resolve('node_modules/.bin/tsc');
  const options = ['--noEmit', '--strict', '--module', 'nodenext', '--types', 'node', 'use.mts', 'use.cts'];
  const { stdout } = spawnSync(tsc, options, { cwd: app, encoding: 'utf8' });
  // Other packages' declarations are not ours to judge.
  assert.deepEqual(
    stdout.split('\n').filter((line) => /^(use\.|node_modules\/shelflife\/|error)/.test(line)),
    [],
  );
}

function checkWithoutPeers(app) {
  const drivers = node(app, 'commonjs', `require('shelflife'); console.log(Object.keys(require.cache).join())`);
  assert.doesNotMatch(drivers, /node_modules.(mongodb|better-sqlite3|firebase-admin|nodemailer|pino|prom-client)\b/);
  const { stderr, status } = spawnSync('npx', ['--no-install', 'shelflife', 'doctor', 'firestore://demo-app'], {
    cwd: app,
    encoding: 'utf8',
  });
  assert.equal(status, 1);
  assert.match(stderr, /^shelflife: .*npm install firebase-admin\n$/);
  for (const name of entries) {
    const said = node(
      app,
      'module',
      `await import('${name}').catch((error) => console.log(error.message, error.hint))`,
    );
    assert.match(said, /^$|npm install/, name);
  }
}

function checkEntries(app) {
  for (const name of entries) {
    const imported = node(app, 'module', `console.log(Object.keys(await import('${name}')).join())`);
    const required = node(
      app,
      'commonjs',
      `console.log(Object.keys(require('${name}')).filter((k) => k !== '__esModule').join())`,
    );
    assert.ok(imported.trim(), `${name} exports nothing`);
    assert.equal(required, imported, name);
  }
}

try {
  console.log(run('.', 'npx', '--no-install', 'publint', '--strict'));
  const [{ filename, files }] = JSON.parse(run('.', 'npm', 'pack', '--json', '--pack-destination', scratch));
  const strays = files.filter(
    ({ path }) => !/^(dist\/|deploy\/|README|LICENSE|CHANGELOG|package.json|schema.json)/.test(path),
  );
  assert.deepEqual(strays, []);

  const sources = { packed: join(scratch, filename), cloned: `git+${pathToFileURL(resolve('.'))}` };
  for (const [name, source] of Object.entries(sources)) {
    const app = install(name, source);
    checkCommand(app);
    checkWithoutPeers(app);
    run(app, 'npm', 'install', '--loglevel=error', `@types/node@${manifest.devDependencies['@types/node']}`);
    checkTypes(app, ['shelflife', 'shelflife/sqlite', 'shelflife/mongodb', 'shelflife/testing', 'shelflife/monitor']);
    const peers = [...Object.keys(manifest.peerDependencies), '@types/express-session'];
    run(app, 'npm', 'install', '--loglevel=error', ...peers.map((peer) => `${peer}@${manifest.devDependencies[peer]}`));
    checkEntries(app);
    checkTypes(app, entries);
    console.log(`The ${name} package works.`);
  }
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
