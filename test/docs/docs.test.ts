import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { readConfig } from '../../src/config/load-config.ts';
import { shelflife } from '../../src/index.ts';
import { jsonSchema } from '../../src/policy/schema.ts';
import { command, project } from '../support/command.ts';

const inFolder = (dir) =>
  readdirSync(dir)
    .filter((name) => name.endsWith('.md'))
    .map((name) => join(dir, name));
const pages = [...inFolder('.'), ...inFolder('docs')].map((path) => ({ path, text: readFileSync(path, 'utf8') }));
const page = (path) => readFileSync(path, 'utf8');

const blocks = (language) =>
  pages.flatMap(({ path, text }) =>
    [...text.matchAll(new RegExp(`^ *\`\`\`${language}\n(.*?)^ *\`\`\`$`, 'gms'))].map(([, code], n) => ({
      name: `${path.replace(/\W/g, '-')}-${n}`,
      code,
    })),
  );

it('type-checks every TypeScript example against the built package', () => {
  // Inside the package, so that 'shelflife' resolves to it through its own exports.
  mkdirSync('.tmp', { recursive: true });
  const dir = mkdtempSync(join('.tmp', 'docs-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  expect(blocks('ts').length).toBeGreaterThan(10);
  for (const { name, code } of blocks('ts')) writeFileSync(join(dir, `${name}.ts`), `${code}\nexport {};\n`);
  const compilerOptions = {
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    experimentalDecorators: true,
    module: 'nodenext',
    types: ['node'],
  };
  writeFileSync(join(dir, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  const { stdout, status } = spawnSync('node_modules/.bin/tsc', ['-p', dir], { encoding: 'utf8' });
  expect([stdout, status]).toEqual(['', 0]);
});

it.each(blocks('yaml').filter(({ code }) => /^policies:/m.test(code)))('loads the config $name', ({ code }) => {
  for (const [, name] of code.matchAll(/\$\{(\w+)\}/g)) {
    vi.stubEnv(
      name,
      /SMTP/.test(name)
        ? 'smtp://127.0.0.1'
        : /SECRET/.test(name)
          ? `whsec_${'a'.repeat(32)}`
          : /DATABASE|MONGO/.test(name)
            ? 'mongodb://127.0.0.1/app'
            : 'https://127.0.0.1/hook',
    );
  }
  const { options } = readConfig(join(project(code), 'shelflife.yaml'));
  expect(shelflife(options).policies.length).toBeGreaterThan(0);
});

it('links only to pages and headings that exist', () => {
  const slug = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, '')
      .replaceAll(' ', '-');
  const broken = pages.flatMap(({ path, text }) =>
    [...text.matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].flatMap(([link, file, anchor]) => {
      const target = file ? join(dirname(path), file) : path;
      const found =
        existsSync(target) &&
        (!anchor || [...page(target).matchAll(/^#+ (.*)/gm)].some(([, title]) => slug(title) === anchor));
      return found ? [] : [`${path}: ${link}`];
    }),
  );
  expect(broken).toEqual([]);
});

it('lists every page in the README', () => {
  expect(inFolder('docs').filter((path) => !page('README.md').includes(`(${path})`))).toEqual([]);
});

it('describes every key of a policy', () => {
  const keys = Object.keys(jsonSchema().properties.policies.additionalProperties.properties);
  expect(keys.filter((key) => !page('docs/policies.md').includes(`\`${key}\``))).toEqual([]);
});

it.each(readdirSync('src/cli/commands').map((file) => file.replace('.ts', '')))(
  'describes every option of %s',
  async (name) => {
    const { stdout } = await command([name, '--help']);
    const row = page('docs/command-line.md')
      .split('\n')
      .find((line) => line.startsWith(`| \`${name}`));
    const own = stdout.split('Global Options')[0].match(/(?<=^ +(-\w, )?)--(?!help)[\w-]+/gm) ?? [];
    expect(own.filter((option) => !row.includes(option))).toEqual([]);
    expect(row).toBeDefined();
  },
);
