import { execSync } from 'node:child_process';
import { chmodSync, cpSync, rmSync, statSync, writeFileSync } from 'node:fs';

rmSync('dist', { recursive: true, force: true });
execSync('npx --no-install tsc', { stdio: 'inherit' });
// What tsc does not compile, such as the dashboard's page, keeps its place in the tree.
cpSync('src', 'dist', { recursive: true, filter: (path) => statSync(path).isDirectory() || !path.endsWith('.ts') });
chmodSync('dist/cli/main.js', 0o755);

const { jsonSchema } = await import('../dist/policy/schema.js');
writeFileSync('schema.json', `${JSON.stringify(jsonSchema(), null, 2)}\n`);
