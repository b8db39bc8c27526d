import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { tempDirectory } from './store.js';

/** The files of a new self-signed certificate for `name`, such as `IP:127.0.0.1` or `DNS:example.com`. */
export function makeCertificate(name) {
  const directory = tempDirectory();
  const cert = join(directory, 'cert.pem');
  const key = join(directory, 'key.pem');
  const request = `req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=${name}`;
  execFileSync('openssl', [...request.split(' '), '-out', cert, '-keyout', key], { stdio: 'ignore' });
  return { cert, key };
}
