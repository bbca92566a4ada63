// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the config's own variables
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, vi } from 'vitest';
import { readConfig } from '../../src/config/load-config.ts';
import { shelflife } from '../../src/index.ts';
import { at } from '../../src/policy/config-error.ts';
import { jsonSchema } from '../../src/policy/schema.ts';
import { loadPackage } from '../../src/stores/load-package.ts';
import { tempDir } from '../support/command.ts';

function load(content) {
  const file = join(tempDir(), 'shelflife.yaml');
  writeFileSync(file, content);
  const config = readConfig(file);
  try {
    shelflife(config.options);
  } catch (error) {
    throw config.locate(error);
  }
  return config.options;
}

function refusal(content) {
  try {
    return load(content);
  } catch ({ code, message, hint }) {
    return `${code} ${message.replace(/^.*shelflife\.yaml:/, 'line ')} ${hint}`;
  }
}

const CLEAN = 'policies:\n  日志:\n    since: createdAt\n    keep: 7d\n    format: iso\n    where: { level: debug }\n';
const POLICIES = { 日志: { since: 'createdAt', keep: '7d', format: 'iso', where: { level: 'debug' } } };
const policy = (...lines) => `policies:\n  logs:\n${lines.map((line) => `    ${line}\n`).join('')}`;

it.each(
  Object.entries({
    clean: CLEAN,
    'a byte-order mark and CRLF': `\ufeff${CLEAN.replaceAll('\n', '\r\n')}`,
    'CR alone': CLEAN.replaceAll('\n', '\r'),
    'UTF-16, as PowerShell writes it': Buffer.from(`\ufeff${CLEAN}`, 'utf16le'),
    'UTF-16 big-endian': Buffer.from(`\ufeff${CLEAN}`, 'utf16le').swap16(),
    'a comment in a Windows code page': Buffer.concat([Buffer.from('# caf\xe9\n', 'latin1'), Buffer.from(CLEAN)]),
    tabs: CLEAN.replaceAll('  ', '\t'),
    'no-break spaces from a web page': CLEAN.replace(/(?<!debug) /g, '\u00a0'),
    'stray spaces': CLEAN.replaceAll('\n', '  \n').replace('createdAt', '" createdAt "'),
    'other letter case': CLEAN.replace('iso', 'ISO'),
    'a Markdown fence': `\`\`\`yaml\n${CLEAN}\`\`\`\n`,
    'JSON with a comment': `// ours\n${JSON.stringify({ policies: POLICIES })}`,
    JSON: JSON.stringify({ policies: POLICIES }, null, '\t'),
  }),
)('reads a file with %s', (_, content) => expect(load(content).policies).toEqual(POLICIES));

it('follows anchors and merge keys', () => {
  const { policies } = load('policies:\n  a: &base { since: at, keep: 1d }\n  b:\n    <<: *base\n    keep: 2d\n');
  expect(policies).toEqual({ a: { since: 'at', keep: '1d' }, b: { since: 'at', keep: '2d' } });
});

it('fills in the environment as text, also inside braces, and not in comments', () => {
  vi.stubEnv('SHELFLIFE_FIELD', 'a: b # c');
  vi.stubEnv('SHELFLIFE_N', '3');
  const text =
    '# ${UNSET}\npolicies:\n  p: { expireAt: ${SHELFLIFE_FIELD}, concurrency: ${SHELFLIFE_N}, collection: $${x} }';
  expect(load(text).policies.p).toEqual({ expireAt: 'a: b # c', concurrency: 3, collection: '${x}' });
});

it.each(
  [
    [policy('expiresAt: at'), /line 3: .*Unknown key "expiresAt". Did you mean "expireAt"/],
    ['polices: {}', /line 1: .*Did you mean "policies"/],
    [policy('expireAt: at', 'cascade:', '  - { collection: c, foriegnKey: k }'), /line 5: .*Did you mean "foreignKey"/],
    [policy('since: at', 'keep: 3600'), /line 4: policies.logs.keep: .*has no unit/],
    [policy('since: at', 'keep:'), /line 4: .*is empty/],
    [policy('since: at', 'keep: 1M'), /line 4: .*minutes or months/],
    [policy('since: at', 'keep: 1 year'), /line 4: .*365d/],
    [policy('since: at'), /line 3: .*`since` needs `keep`/],
    [policy('keep: 1d'), /line 3: .*`keep` needs `since`/],
    [policy('expireAt: at', 'expireAt: other'), /line 4: .*twice/],
    [policy('expireAt: at', 'format: date'), /line 4: .*SQLite has no format date/],
    [policy('expireAt: at', 'timeZone: Mars/Base'), /line 4: .*not a time zone/],
    [policy('expireAt: at', 'where:'), /line 4: .*is empty/],
    [policy('expireAt: at', 'where: { level:debug }'), /line 4: .*has no value/],
    [policy('expireAt: at', 'where: { hold: {} }'), /line 4: .*is empty/],
    [policy('expireAt: at', 'where: { hold: { $ne: yes } }'), /line 4: yes could be text or a truth value/],
    [policy('expireAt: at', 'where: { zip: { $ne: 01234 } }'), /line 4: 01234 could be text or the number/],
    [policy('expireAt: at', 'where: { tag: { $ne: “keep” } }'), /line 4: .*curly quotes/],
    [policy('expireAt: at', 'where: { tag: { $regex: x } }'), /line 4: .*Unknown key "\$regex"/],
    [policy('expireAt: at', 'where: { tag: [a, b] }'), /line 4: .*\$in/],
    [policy('expireAt: at', 'where: { a: { b: 1 } }'), /line 4: .*write "a.b"/],
    [policy('expireAt: at', 'where: { id: { $ne: 9007199254740993 } }'), /line 4: .*too large/],
    ...['true,', 'true;', 'true // held', 'true# held', 'a，b', 'ObjectId("65a0")', 'new Date(0)', 'undefined'].map(
      (typed) => [policy('expireAt: at', 'where:', '  hold:', `    $ne: ${typed}`), /line 6: .*one piece of text/],
    ),
    [policy('expireAt：at'), /line 3: .*full-width colon/],
    [`${policy('expireAt: at')}\twhere: { a: 1 }\n`, /line 4: .*tabs/i],
    [`store: \${SHELFLIFE_UNSET}\n${CLEAN}`, /line 1: .*SHELFLIFE_UNSET is not set/],
    [`store: \${URL:-sqlite:a.db}\n${CLEAN}`, /line 1: .*no defaults/],
    [`store: user:secret@host/db\n${CLEAN}`, /^(?!.*secret).*line 1: store: This is not the address/],
    ['policies:\n  _shelflife: { expireAt: at }', /line 2: .*shelflife's own/],
    ['policies:\n  __proto__: { expireAt: at }', /cannot be a name/],
    [Buffer.from('policies:\n  caf\xe9: { expireAt: at }', 'latin1'), /line 2: .*not UTF-8/],
    ['', /line 1: The config is empty/],
    [`policies: ${'['.repeat(50_000)}`, /nested over|Flow sequence/],
    [`policies: ${'['.repeat(40)}${']'.repeat(40)}`, /nested over 24/],
    ['policies: &a { b: *a }', /nested over 24/],
    ['policies: &a { <<: *a }', /nested over 24/],
    [
      [...'bcdefgh'].reduce(
        (text, name, n) => `${text}${name}: &${name} [${`*${'abcdefg'[n]},`.repeat(9)}]\n`,
        'a: &a [x]\n',
      ),
      /over 200000 values/,
    ],
    [`policies:\n${Array.from({ length: 1001 }, (_, n) => `  p${n}: { expireAt: at }\n`).join('')}`, /limit is 1000/],
    [`# ${'x'.repeat(600_000)}`, /limit of 512 KiB/],
  ].map(([content, why]) => [String(why), content, why]),
)('refuses with %s', (_, content, why) => {
  expect(refusal(content)).toMatch(/^CONFIG /);
  expect(refusal(content)).toMatch(why);
});

it('refuses a condition that code has left undefined, which would match everything', () => {
  expect(() => shelflife({ policies: { p: { expireAt: 'at', where: { tenant: undefined } } } })).toThrow(/is empty/);
});

it.each([[/^tmp/], [new Date(Number.NaN)], [new Set(['a'])], [Promise.resolve('a')], [{ $ne: /a/ }]])(
  'refuses %s as a condition, which would match everything',
  (tag) => expect(() => shelflife({ policies: { p: { expireAt: 'at', where: { tag } } } })).toThrow(/cannot be a cond/),
);

it('takes ordinary text in a condition, and any text in quotes', () => {
  const where = 'where: { a: { $nin: [C#, https://a.test/b, 1/2, in review, /tmp/x, "a,b", "f(x)"] } }';
  expect(load(policy('expireAt: at', where)).policies.logs.where.a.$nin).toHaveLength(7);
});

it.each(['secret: *s3cret', 'secret: !s3cret', 'secret:s3cret'])('does not repeat the secret in %s', (typed) => {
  const said = refusal(policy('expireAt: at', `webhook: { url: "https://a.test", ${typed} }`));
  expect(said).toMatch(/^CONFIG line 4: (?!.*s3cret)/);
});

it.each([
  'sqlite://user:s3cret@host/app.db',
  'sqlite://:s3cret/x@/app.db',
  'sqlite:app.db?key=s3cret',
  'sqlite:app.db;Password=s3cret',
  'firestore://user:s3cret@project',
  'firestore://project?key=s3cret',
])('refuses the store %s, and does not repeat it', (store) => {
  expect(refusal(`store: "${store}"\n${policy('expireAt: at')}`)).toMatch(/^CONFIG line 1: (?!.*s3cret)/s);
});

it.each(['sqlite:me@home.db', 'sqlite:///srv/12:00/me@home.db', 'sqlite://C:/Users/me@home/app.db'])(
  'takes %s for a path',
  (store) => expect(load(`store: "${store}"\n${policy('expireAt: at')}`).store).toBe(store),
);

it('does not blame the config for a missing package', () => {
  expect(() => at(['store'], () => loadPackage('./absent'))).toThrow(
    expect.objectContaining({ code: 'MISSING_PACKAGE' }),
  );
});

it('publishes the schema that it validates with', () => {
  const published = JSON.parse(readFileSync('schema.json', 'utf8'));
  expect(published).toEqual(jsonSchema());
  expect(published.properties.policies.additionalProperties.properties.keep.type).toBe('string');
});
