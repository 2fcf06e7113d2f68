import { cpSync, mkdirSync, readFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';

const readLines = (file) =>
  readFileSync(file, 'utf8')
    .split('\n')
    .filter((line) => line && !line.startsWith('#'));

/**
 * Carries out a Dockerfile with no engine: each stage gets a folder in place of its file system, and this machine's
 * Node stands in for the base image. It knows only what ours uses, and refuses the rest. Answers the last stage.
 */
export async function followDockerfile({ folder, run }, context) {
  const sent = readLines(join(context, '.dockerignore')).map((line) => line.replace(/^!/, ''));
  const stages = new Map();
  let stage = {};
  for (const line of readLines(join(context, 'Dockerfile'))) {
    const [instruction, ...words] = line.split(' ');
    const text = words.join(' ');
    switch (instruction) {
      case 'FROM': {
        const root = join(folder, `stage-${stages.size}`);
        stage = { root, workdir: stages.get(words[0])?.workdir ?? '/', env: {} };
        stages.set(words[2], stage);
        for (const path of [stage.workdir, 'usr/local/bin']) mkdirSync(join(root, path), { recursive: true });
        break;
      }
      case 'WORKDIR':
        stage.workdir = text;
        break;
      case 'COPY': {
        const from = words[0].startsWith('--from=') && stages.get(words.shift().slice('--from='.length));
        const target = words.pop();
        for (const source of words) {
          if (!from && !sent.includes(source)) throw new Error(`.dockerignore keeps ${source} from the build`);
          const to = resolve(stage.workdir, target, target.endsWith('/') ? basename(source) : '');
          cpSync(join(from ? from.root : context, source), join(stage.root, to), {
            recursive: true,
            verbatimSymlinks: true,
          });
        }
        break;
      }
      case 'RUN': {
        // Only root may give a folder away.
        const command = text.replaceAll(' /', ` ${stage.root}/`).replace(/ -o \d+ -g \d+/, '');
        await run(['sh', '-c', command], { cwd: join(stage.root, stage.workdir) });
        break;
      }
      case 'ENV':
        Object.assign(stage.env, Object.fromEntries(words.map((word) => word.split('='))));
        break;
      case 'ENTRYPOINT':
      case 'CMD':
        stage[instruction.toLowerCase()] = JSON.parse(text);
        break;
      case 'HEALTHCHECK':
        stage.healthcheck = ['CMD-SHELL', text.split(' CMD ')[1]];
        break;
      case 'USER':
      case 'VOLUME':
      case 'EXPOSE':
        break;
      default:
        throw new Error(`followDockerfile does not know ${instruction}`);
    }
  }
  return stage;
}
