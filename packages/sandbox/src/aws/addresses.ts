import { dropElasticIp } from './interfaces.js';
import { refuseIf, type Query } from './query.js';
import type { Handlers, Region } from './region.js';
import { items, text } from './xml.js';

function addressIn(query: Query, { network }: Region) {
  return [...network.addresses].find(
    ([id, { ip, association }]) =>
      id === query.get('AllocationId') ||
      ip === query.get('PublicIp') ||
      association === query.params.get('AssociationId'),
  )?.[1];
}

function refuseIfBalancerHolds(region: Region, nic: string | undefined): void {
  const message = 'You do not have permission to access the specified resource: a load balancer holds it.';
  refuseIf(region.nics.get(nic ?? '')?.balancer, 'AuthFailure', message);
}

export const addressHandlers: Handlers = {
  AllocateAddress(query, region) {
    const isFull = region.network.addresses.size >= region.account.quotas.addresses;
    refuseIf(isFull, 'AddressLimitExceeded', 'The maximum number of addresses has been reached.');
    return region.forward(query);
  },

  async AssociateAddress(query, region) {
    const address = addressIn(query, region);
    const nic = region.nicOf(query.get('NetworkInterfaceId') || query.get('InstanceId'));
    if (!address || !nic) return region.forward(query);

    const { instance } = nic;
    refuseIf(
      instance && !['running', 'stopped'].includes(instance.state),
      query.get('InstanceId') ? 'InvalidInstanceID' : 'IncorrectInstanceState',
      `The instance '${instance?.id ?? ''}' is not in a valid state for this operation.`,
    );
    const message = `Network ${nic.vpc} is not attached to any internet gateway`;
    refuseIf(!region.network.hasGateway(nic.vpc), 'Gateway.NotAttached', message);
    refuseIfBalancerHolds(region, address.nic);
    refuseIf(
      address.nic && address.nic !== nic.id && query.get('AllowReassociation') === 'false',
      'Resource.AlreadyAssociated',
      `${address.ip} is already associated with ${address.association}`,
    );
    // Unless told otherwise, AWS moves an address that is in use, and displaces the one that the interface had.
    if (address.nic) await dropElasticIp(region, address.nic);
    await dropElasticIp(region, nic.id);
    return region.forward(query);
  },

  DisassociateAddress(query, region) {
    refuseIfBalancerHolds(region, addressIn(query, region)?.nic);
    return region.forward(query);
  },

  ReleaseAddress(query, region) {
    const address = addressIn(query, region);
    refuseIf(address?.nic, 'InvalidIPAddress.InUse', `Address ${address?.ip ?? ''} is in use.`);
    return region.forward(query);
  },

  async DescribeAddresses(query, region) {
    const reply = await region.forward(query);
    for (const shown of items(reply, 'addressesSet')) {
      shown.instanceId = region.nics.get(text(shown, 'networkInterfaceId'))?.instance?.id;
      // AWS leaves out what moto sends empty.
      for (const [name, value] of Object.entries(shown)) if (value === '') shown[name] = undefined;
    }
    return reply;
  },
};
