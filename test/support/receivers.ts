import { once } from 'node:events';
import { createServer } from 'node:http';
import { json, text } from 'node:stream/consumers';
import { SMTPServer } from 'smtp-server';
import { onTestFinished } from 'vitest';

/** Serves a Node handler on loopback until the test ends, and gives its origin. */
export async function serve(handler) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

/** Stands in for Slack. While `status` is not 200 it refuses, and keeps nothing. */
export async function alertReceiver() {
  const receiver = {
    url: '',
    status: 200,
    bodies: [],
    /** Each notice as `firing held logs`. */
    heard: () => receiver.bodies.map(({ shelflife: { status, kind, policy } }) => `${status} ${kind} ${policy}`),
  };
  const origin = await serve(async (request, response) => {
    const body = await json(request);
    if (receiver.status === 200) receiver.bodies.push(body);
    response.writeHead(receiver.status, { location: '/elsewhere' }).end();
  });
  receiver.url = `${origin}/services/secret-path`;
  return receiver;
}

/** A mail server that knows one user, `ops`, whose password is `p@ss`. */
export async function mailReceiver() {
  const mails = [];
  const server = new SMTPServer({
    disabledCommands: ['STARTTLS'],
    disableReverseLookup: true,
    allowInsecureAuth: true,
    closeTimeout: 100,
    onAuth: ({ username, password }, _, done) =>
      username === 'ops' && password === 'p@ss' ? done(null, { user: username }) : done(new Error('Wrong password')),
    async onData(stream, { envelope }, done) {
      const [head, ...body] = (await text(stream)).split('\r\n\r\n');
      const headers = head.replace(/\r\n[ \t]/g, ' ').split('\r\n');
      mails.push({ to: envelope.rcptTo.map(({ address }) => address), headers, body: body.join('\n') });
      done();
    },
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => new Promise((resolve) => server.close(resolve)));
  return { mails, url: `smtp://ops:p%40ss@127.0.0.1:${server.server.address().port}` };
}
