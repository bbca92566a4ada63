// Loaded into each test file and each process that a test starts: a connection that leaves this machine is refused.
import { Socket } from 'node:net';

const connect = Socket.prototype.connect;

Socket.prototype.connect = function (...args) {
  const [first, second] = Array.isArray(args[0]) ? args[0] : args;
  const host = typeof first === 'object' ? first.host : typeof second === 'string' ? second : undefined;
  if (host && !/^(localhost|127(\.\d+){3}|::1)$/.test(host)) {
    process.exitCode = 70;
    throw new Error(`A test tried to connect to ${host}, which is not loopback.`);
  }
  return connect.apply(this, args);
};
