import { existsSync, readFileSync, statSync } from 'node:fs';
import { join, posix } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { ROOT } from '../install/workshop.ts';
import { needs } from '../support/programs.ts';
import { composeConfig } from './compose.ts';

const PINNED = /^[a-z/]+:v?\d+\.\d+\.\d+(-alpine)?$/;

/** The file on the host that a service sees at this path. */
function mounted(service, path) {
  const mount = service.volumes.find(({ type, target }) => type === 'bind' && path.startsWith(target));
  return join(mount.source, posix.relative(mount.target, path));
}

describe.skipIf(!needs('docker-compose'))('the Compose stack', () => {
  let services = {};
  let networks = {};
  beforeAll(() => {
    ({ services, networks } = composeConfig());
  });

  const neighbours = (name) =>
    Object.keys(services).filter(
      (other) => other !== name && Object.keys(services[other].networks).some((net) => net in services[name].networks),
    );

  test('starts five services with no setting, and all that it mounts is there and read-only', () => {
    const started = Object.keys(services).filter((name) => !services[name].profiles);
    expect(started).toEqual(['grafana', 'ollama', 'prometheus', 'redis', 'tollcall']);
    for (const { volumes } of Object.values(services)) {
      for (const mount of volumes.filter(({ type }) => type === 'bind')) {
        expect(statSync(mount.source).isDirectory()).toBe(true);
        expect(mount.read_only).toBe(true);
      }
    }
    expect(existsSync(mounted(services.tollcall, services.tollcall.environment.TOLLCALL_POLICY))).toBe(true);
  });

  test.each(['ollama', 'redis'])('lets nothing but the proxy reach %s, not even the host', (name) => {
    expect(neighbours(name)).toEqual(['tollcall']);
    expect(services[name].ports).toBeUndefined();
    for (const net of Object.keys(services[name].networks)) {
      expect(networks[net]).toMatchObject({
        internal: true,
        driver_opts: { 'com.docker.network.bridge.inhibit_ipv4': 'true' },
      });
    }
  });

  test("pulls models with a way out, into Ollama's volume, through a server that nobody can reach", () => {
    expect(Object.keys(services.pull.networks).some((net) => !networks[net].internal)).toBe(true);
    expect(services.pull.volumes).toEqual(services.ollama.volumes);
    expect(services.pull.environment.OLLAMA_HOST).toMatch(/^127\.0\.0\.1:/);
  });

  test('publishes ports on loopback only, also when they are moved', () => {
    const moved = { TOLLCALL_PORT: '1', TOLLCALL_ADMIN_PORT: '2', PROMETHEUS_PORT: '3', GRAFANA_PORT: '4' };
    const published = (all) =>
      Object.values(all).flatMap(({ ports = [] }) => ports.map((p) => `${p.host_ip}:${p.published}>${p.target}`));
    expect(published(services)).toEqual([3000, 9090, 11435, 11436].map((port) => `127.0.0.1:${port}>${port}`));
    expect(published(composeConfig([], moved).services)).toEqual(
      ['4>3000', '3>9090', '1>11435', '2>11436'].map((ports) => `127.0.0.1:${ports}`),
    );
  });

  test('has no password, and no Grafana account that could have one', () => {
    expect(JSON.stringify(Object.values(services).map((s) => [s.environment, s.command]))).not.toMatch(
      /password|requirepass|token|secret/i,
    );
    expect(services.grafana.environment).toMatchObject({
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: 'true',
      GF_AUTH_BASIC_ENABLED: 'false',
      GF_AUTH_DISABLE_LOGIN_FORM: 'true',
      GF_AUTH_ANONYMOUS_ENABLED: 'true',
      GF_AUTH_ANONYMOUS_ORG_ROLE: 'Viewer',
    });
  });

  test('keeps Redis on a volume, synced and never evicted', () => {
    expect(services.redis.command.join(' ')).toContain(
      '--dir /data --appendonly yes --appendfsync always --maxmemory-policy noeviction',
    );
    expect(services.redis.volumes).toMatchObject([{ type: 'volume', target: '/data' }]);
  });

  test('pins, checks and confines every service', () => {
    for (const [name, service] of Object.entries(services)) {
      expect(service, name).toMatchObject({ cap_drop: ['ALL'], security_opt: ['no-new-privileges:true'] });
      expect(service.privileged ?? service.network_mode ?? service.cap_add, name).toBeUndefined();
      if (service.build) continue;
      expect(service.image).toMatch(PINNED);
      if (!service.profiles) expect(service.healthcheck.test.length, name).toBeGreaterThan(1);
    }
    const dockerfile = readFileSync(join(ROOT, 'Dockerfile'), 'utf8');
    expect(/^FROM (\S+)/.exec(dockerfile)[1]).toMatch(PINNED);
    expect(dockerfile).toMatch(/^USER [1-9]/m);
    expect(dockerfile).toMatch(/^HEALTHCHECK /m);
  });

  test('points Grafana at Prometheus and at the dashboards', () => {
    const { grafana, prometheus } = services;
    const read = (service, path) => parse(readFileSync(mounted(service, path), 'utf8'));
    const [datasource] = read(grafana, '/etc/grafana/provisioning/datasources/prometheus.yml').datasources;
    const [provider] = read(grafana, '/etc/grafana/provisioning/dashboards/tollcall.yml').providers;
    const home = grafana.environment.GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH;

    expect(neighbours('grafana')).toContain('prometheus');
    expect(datasource.url).toBe(`http://prometheus:${prometheus.ports[0].target}`);
    expect(datasource.jsonData.timeInterval).toBe(
      read(prometheus, '/etc/prometheus/prometheus.yml').global.scrape_interval,
    );
    expect(provider.options.path).toBe(posix.dirname(home));
    expect(read(grafana, home).uid).toBe('tollcall-overview');
  });

  test("can use the host's Ollama instead of its own", () => {
    const { tollcall, ...others } = composeConfig(['stack/host-ollama.yml']).services;
    expect(Object.keys(others)).toEqual(['grafana', 'prometheus', 'redis']);
    expect(tollcall.environment.TOLLCALL_UPSTREAM).toBe('http://host.docker.internal:11434');
    expect(tollcall.extra_hosts).toEqual(['host.docker.internal=host-gateway']);
  });

  test('can give Ollama a GPU, and changes nothing else by that', () => {
    const { deploy, ...rest } = composeConfig(['stack/nvidia.yml']).services.ollama;
    expect(deploy.resources.reservations.devices).toMatchObject([{ driver: 'nvidia', capabilities: ['gpu'] }]);
    expect(rest).toEqual(services.ollama);
  });
});
