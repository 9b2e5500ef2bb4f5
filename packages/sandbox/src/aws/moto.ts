import { spawn } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { checkOptions } from '@taloskit/core';
import { omit } from 'es-toolkit/object/omit';
import { motoImages } from './images.js';

export interface Moto {
  readonly url: string;
  /** Forgets everything but the images. */
  reset(): Promise<void>;
  stop(): Promise<void>;
}

export interface MotoOptions {
  /** Default: `moto_server`, found on the PATH. */
  readonly command?: string;
}

/** Starts moto on a free loopback port, with Talos and Debian images in place. */
export async function startMoto(options: MotoOptions = {}): Promise<Moto> {
  checkOptions('startMoto', options, { command: true });
  const { command = 'moto_server' } = options;
  const images = motoImages();
  const { motoFault } = await import('./moto-fault.js');
  const moto = await launch(command, images);
  if ((await motoFault(moto.url)) === undefined) return moto;
  await moto.stop();
  // moto 5.2.1 crashes on images that have a date. Without one, it dates them as it loads them.
  const undated = images.map((image) => omit(image, ['creation_date']));
  return launch(command, undated);
}

async function launch(command: string, catalogue: readonly object[]): Promise<Moto> {
  const home = await mkdtemp(join(tmpdir(), 'taloskit-moto-'));
  const images = join(home, 'images.json');
  await writeFile(images, JSON.stringify(catalogue));

  const child = spawn(command, ['--host', '127.0.0.1', '--port', '0'], {
    stdio: ['ignore', 'ignore', 'pipe'],
    // The user's AWS settings stay out of it.
    env: { PATH: process.env.PATH, HOME: home, MOTO_AMIS_PATH: images, MOTO_ENABLE_AMI_VALIDATION: 'true' },
  });
  const closed = new Promise((resolve) => child.once('close', resolve));
  const kill = () => void child.kill('SIGKILL');
  process.once('exit', kill);
  const stop = async () => {
    process.off('exit', kill);
    kill();
    await closed;
    await rm(home, { recursive: true, force: true });
  };

  try {
    const url = await new Promise<string>((resolve, reject) => {
      child.once('error', reject);
      announcedUrl(child.stderr).then(resolve, reject);
    });
    const reset = async () => {
      const response = await fetch(`${url}/moto-api/reset`, { method: 'POST' });
      if (!response.ok) throw new Error(`moto answered a reset with HTTP ${response.status}.`);
    };
    return { url, reset, stop };
  } catch (error) {
    await stop();
    const remedy = 'Install it with `pip install "moto[server]"`, or from conda-forge.';
    throw new Error(`Simulated AWS zones need moto, but ${command} did not start (${String(error)}). ${remedy}`, {
      cause: error,
    });
  }
}

/** Leaves the log flowing afterwards: moto writes a line per request, and a full pipe would block it. */
function announcedUrl(log: Readable): Promise<string> {
  return new Promise((resolve, reject) => {
    let text = '';
    const read = (chunk: Buffer) => {
      text += chunk.toString();
      const url = /Running on (http:\/\/127\.0\.0\.1:\d+)\s/.exec(text)?.[1];
      if (!url) return;
      log.off('data', read).resume();
      resolve(url);
    };
    log.on('data', read).once('end', () => reject(new Error(`it ended: ${text.slice(-500).trim()}`)));
  });
}
