// Login sessions in Express. Each request gives a session another 30 minutes; an idle one ends on time.
//
//   npm install express express-session
//   node examples/login-sessions.js
//   curl -c cookies -d name=ada http://127.0.0.1:3000/login
//   curl -b cookies http://127.0.0.1:3000/me
import { randomBytes } from 'node:crypto';
import express from 'express';
import session from 'express-session';
import { shelflife } from 'shelflife';
import { sessionStore } from 'shelflife/express-session';

// Without SESSION_SECRET, a restart signs everyone out.
const { PORT = 3000, SESSION_IDLE = '30m', SESSION_SECRET = randomBytes(32).toString('hex') } = process.env;

const shelf = shelflife({ policies: { sessions: { expireAt: 'expiresAt', ttl: SESSION_IDLE } } });
const store = sessionStore(shelf.records('sessions'));
shelf.on('removed', ({ count }) => console.log(`Deleted idle sessions: ${count}`));
await shelf.start();

const app = express();
app.use(express.urlencoded());
app.use(
  session({ store, secret: SESSION_SECRET, resave: false, saveUninitialized: false, cookie: { sameSite: 'lax' } }),
);

app.post('/login', (request, response, next) => {
  // A real server checks a password here.
  const name = request.body?.name;
  if (typeof name !== 'string' || name === '') return response.status(400).json({ error: 'Give a name.' });
  request.session.regenerate((error) => {
    if (error) return next(error);
    request.session.name = name;
    response.json({ name });
  });
});

app.get('/me', (request, response) => {
  const { name } = request.session;
  if (name) response.json({ name });
  else response.status(401).json({ error: 'Log in first.' });
});

app.post('/logout', (request, response, next) => {
  request.session.destroy((error) => (error ? next(error) : response.status(204).end()));
});

const server = app.listen(Number(PORT), '127.0.0.1', (error) => {
  if (error) throw error;
  console.log(`Listening on http://127.0.0.1:${server.address().port}`);
});
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => server.close(() => shelf.close()));
