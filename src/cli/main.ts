#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { hidePasswords } from '../policy/error.ts';
import { printError } from './output.ts';

const COMMANDS = {
  demo: 'watch records expire in a temporary SQLite file',
  init: 'write a commented config from what is in the database',
  sweep: 'remove what is expired, then exit',
  run: 'keep removing records as they expire',
  doctor: 'say why data is not expiring, or expires wrongly',
  plan: 'show the changes to indexes, native TTL and approvals',
  apply: 'make the changes that plan shows',
  explain: 'say when one record expires, or why it never will',
  status: 'show backlog, lateness and workers',
  pause: 'stop a policy on all workers',
  resume: 'restart a paused policy',
  restore: 'bring archived records back',
  retry: 'deliver parked records again',
};

const typed = process.argv.slice(2);
const { version } = createRequire(import.meta.url)('../../package.json') as { version: string };
const program = new Command('shelflife')
  .description('Makes data expire on time in MongoDB, Firestore, the Realtime Database and SQLite.')
  .version(version)
  .option('-c, --config <file>', 'the config (default: shelflife.yaml)')
  .option('--json', 'print one JSON value, and nothing else, on stdout')
  .configureHelp({ showGlobalOptions: true })
  .configureOutput({ outputError: (text, write) => write(hidePasswords(text)) })
  .exitOverride();

// A reader that has seen enough, such as `head`, must not crash a sweep.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
}

try {
  for (const [name, description] of Object.entries(COMMANDS)) {
    const command = program.command(name).description(description);
    // Only the command that is named is loaded, which keeps --help quick.
    if (typed.includes(name))
      ((await import(`./commands/${name}.js`)) as { define(to: Command): void }).define(command);
  }
  await program.parseAsync();
} catch (error) {
  const json = typed.includes('--json');
  if (!(error instanceof CommanderError)) {
    process.exitCode = printError(error, json);
  } else if (error.exitCode !== 0) {
    if (json) console.log(JSON.stringify({ error: { code: 'USAGE', message: hidePasswords(error.message) } }));
    process.exitCode = 2;
  }
}
