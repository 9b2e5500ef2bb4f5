import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { judge } from '../support/judges.js';

const KVM = '-accel kvm -cpu host';
const EMULATION = '-accel tcg';

/** QEMU's options for the fastest way that works. Inside another virtual machine, KVM may open and still run no kernel. */
export async function accelerator(): Promise<string> {
  const options = `${KVM} -m 256 -nodefaults -display none -serial stdio -append console=ttyS0`.split(' ');
  const trial = spawn(judge('qemu'), [...options, '-kernel', join(judge('debian'), 'kernel')], { timeout: 15_000 });
  let printed = '';
  const isAtRoot = () => printed.includes('Unable to mount root');
  trial.stdout.on('data', (text) => {
    printed += text;
    if (isAtRoot()) trial.kill();
  });
  trial.stderr.on('data', (text) => String(text).includes('error') && trial.kill());
  await once(trial, 'close');
  return isAtRoot() ? KVM : EMULATION;
}
