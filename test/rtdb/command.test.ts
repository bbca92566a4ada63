import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { command, project, startNode, tempDir } from '../support/command.ts';
import { atRequest, HOUR, many, setting } from './setting.ts';

const CODES = { codes: { expireAt: 'at' } };
const [PAST, FUTURE] = [Date.now() - HOUR, Date.now() + HOUR];

async function withCommand(data) {
  const made = await setting(CODES, { data, clock: false });
  const run = (args, { store = made.url, env = made.env } = {}) =>
    command(args, { cwd: project({ store, policies: CODES }), env });
  return { ...made, run };
}

describe('shelflife sweep', () => {
  it('expires only the declared format, and names the format of the rest', async () => {
    const codes = {
      millis: { at: PAST },
      seconds: { at: Math.floor(PAST / 1000) },
      text: { at: new Date(PAST).toISOString() },
    };
    const { run, keys } = await withCommand({ codes });
    const { code, stdout } = await run(['sweep']);
    expect(keys('codes')).toEqual(['seconds', 'text']);
    expect(stdout).toContain('format: seconds');
    expect(stdout).toContain('format: iso');
    expect(code).toBe(1);
  });

  it('removes all of 1,000 expired codes, but for one that is renewed meanwhile', async () => {
    const { run, db, keys } = await withCommand({
      codes: { ...many(1000, 'old', () => ({ at: PAST })), live: { at: FUTURE } },
    });
    atRequest(
      db,
      ({ kind, path }) => kind === 'write' && path === 'codes/old500',
      () => db.set('codes/old500/at', FUTURE),
      2,
    );
    const { code, stdout } = await run(['sweep', '--yes', '--json']);
    expect(JSON.parse(stdout).removed).toBe(999);
    expect(keys('codes')).toEqual(['live', 'old500']);
    expect(code).toBe(0);
  });

  it('gets through a node that refuses every query as too big', async () => {
    const { run, db, keys } = await withCommand({ codes: many(1500, 'c', (n) => ({ at: n % 50 ? FUTURE : PAST })) });
    db.limits.children = 1000;
    expect((await run(['sweep', '--yes'])).code).toBe(0);
    expect(keys('codes')).toHaveLength(1470);
  });
});

describe('a database that cannot be used', () => {
  const nobody = () => ({ HOME: tempDir(), GOOGLE_APPLICATION_CREDENTIALS: '' });
  const cases = {
    'no credentials': [() => ({ env: nobody() }), /No usable Google credentials/],
    'a missing key file': [
      () => ({ env: { ...nobody(), GOOGLE_APPLICATION_CREDENTIALS: 'absent.json' } }),
      /No usable Google credentials/,
    ],
    'a mistyped name': [() => ({ store: 'https://demo-typo.firebaseio.com' }), /no working Realtime Database/],
    'a closed port': [({ server }) => server.stop().then(() => ({})), /Cannot reach .*ECONNREFUSED/],
    silence: [({ db }) => void Object.assign(db, { intercept: () => 'hang' }), /Cannot reach .*does not answer/],
    'no permission': [({ db }) => db.deny(), /Permission denied/],
    'no permission to write': [({ db }) => db.deny('write'), /Permission denied/],
  };

  it.each(Object.keys(cases))('ends the command with one clear error: %s', async (name) => {
    const [arrange, message] = cases[name];
    const made = await withCommand({ codes: { old: { at: PAST } } });
    const { code, stdout, stderr } = await made.run(['sweep'], await arrange(made));
    expect((stdout + stderr).split('\n').filter((line) => message.test(line))).toHaveLength(1);
    expect(stdout + stderr).not.toMatch(/FIREBASE|\n\s+at /);
    expect(code).toBe(1);
    expect(made.keys('codes')).toEqual(['old']);
  });

  it('says to install firebase-admin', async () => {
    const dir = project({ store: 'https://demo-x.firebaseio.com', policies: CODES });
    const hide = join(dir, 'hide.cjs');
    writeFileSync(
      hide,
      `const Module = require('node:module'), resolve = Module._resolveFilename;
      Module._resolveFilename = (name, ...rest) => resolve(name.replace(/^firebase-admin/, 'not-installed'), ...rest);`,
    );
    const { code, stderr } = await startNode(['--require', hide, join(process.cwd(), 'dist/cli/main.js'), 'sweep'], {
      cwd: dir,
    }).exited;
    expect(stderr).toContain('npm install firebase-admin');
    expect(code).not.toBe(0);
  });
});
