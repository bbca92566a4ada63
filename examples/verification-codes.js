// One-time verification codes. A code works once, for five minutes, and no worker has to run.
//
//   node examples/verification-codes.js send +15550100
//   node examples/verification-codes.js verify +15550100 123456
import { randomInt } from 'node:crypto';
import { shelflife } from 'shelflife';

const shelf = shelflife({
  policies: {
    codes: { expireAt: 'expiresAt', ttl: process.env.CODE_TTL ?? '5m', cleanOnWrite: true },
    cooldowns: { expireAt: 'expiresAt', ttl: '1m', cleanOnWrite: true },
  },
});
const codes = shelf.records('codes');
const cooldowns = shelf.records('cooldowns');

async function send(phone) {
  if (!(await cooldowns.set(phone, true, { ifAbsent: true }))) {
    console.log('A code was sent less than a minute ago. Wait before asking for another.');
    return false;
  }
  const code = String(randomInt(1_000_000)).padStart(6, '0');
  await codes.set(phone, code);
  console.log(`Text to ${phone}: your code is ${code}`);
  return true;
}

async function verify(phone, guess) {
  // Taking the code uses it up, so there is one guess for each code, however many arrive at once.
  const code = await codes.take(phone);
  const accepted = code !== undefined && code === guess;
  console.log(accepted ? 'Accepted.' : 'Refused: the code is wrong, used or expired.');
  return accepted;
}

const [command = 'send', phone = '+15550100', guess] = process.argv.slice(2);
try {
  if (command === 'send') process.exitCode = (await send(phone)) ? 0 : 1;
  else if (command === 'verify' && guess) process.exitCode = (await verify(phone, guess)) ? 0 : 1;
  else {
    console.error('Usage: verification-codes.js send PHONE | verify PHONE CODE');
    process.exitCode = 2;
  }
} finally {
  await shelf.close();
}
