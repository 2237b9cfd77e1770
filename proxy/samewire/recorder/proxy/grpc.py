"""Records a call of gRPC or Connect over HTTP/2, where the request can stream while the answer does.

The schema comes from `--proto`, or else from the server itself, by reflection.
"""

import asyncio
from contextlib import suppress
from typing import cast

from samewire.events import End, Event, Message, Request
from samewire.protocols.grpc import Framing, framing_of, holds_protobuf, method_of
from samewire.protocols.grpc.codec import FramedReader
from samewire.protocols.grpc.deadlines import Deadline
from samewire.protocols.grpc.logins import is_named_for_logins
from samewire.protocols.grpc.reflection import NoSchema, Refused
from samewire.protocols.protobuf.packed import Packed, unknown_in
from samewire.protocols.protobuf.schema import Schema, schema_from_text
from samewire.recorder.exchange_writer import our_fault
from samewire.recorder.proxy.flow import FlowRecorder, guarded
from samewire.recorder.proxy.reflection import Reflection

UNARY_WITHIN = 0.1  # seconds; without a schema, a request that is still open after this long is one that streams
BOTH_WAYS = "the daemon made a gRPC call that was answered while it still sent, which replay cannot play back"


class GrpcRecorder(FlowRecorder):
    """A step's request is written as a stream unless it comes all at once. A call's is always written whole."""

    _deadline: Deadline
    _reflection: Reflection
    _lookups: dict[asyncio.Task[None], tuple[Packed, bool]]  # for types that the schema lacks, while they last
    _client_streams = True  # unless a schema says otherwise

    async def prepare(self, reflection: Reflection) -> None:
        """Finds the schema, before mitmproxy passes the request on."""
        request = self._request_head()
        self._deadline, self._reflection, self._lookups = Deadline(request), reflection, {}
        method = method_of(request)
        if method and not request.schema and framing_of(request) is Framing.GRPC and holds_protobuf(request):
            try:
                self._schema = await reflection.schema_for(self._flow, method)
            except NoSchema as error:  # by number, the request would keep the secrets that the schema names
                # A login has no credential yet, and replay needs it. The vault hides all of its texts.
                if not (isinstance(error, Refused) and is_named_for_logins(request)):
                    self.lose(f"{self._listener.server_name} {error}")
            except Exception as error:
                self.lose(our_fault(error))
        self._begin_request()

    @guarded
    def _begin_request(self) -> None:
        request = cast(Request, self._reader_of_request().head)
        method = schema_from_text(request.schema).methods.get(method_of(request))
        if not method:
            asyncio.get_running_loop().call_later(UNARY_WITHIN, self._start_streaming)
        elif method.client_streams:
            self._start_streaming()
        else:
            self._client_streams = False

    @guarded
    def _start_streaming(self) -> None:
        reader = self._request_reader
        if reader and self.awaits_request and self._listener.client == "peer" and not self._is_filtered_out():
            self._write_all(cast(FramedReader, reader).start_streaming())

    def _learn_secrets_of(self, packed: Packed, from_client: bool) -> None:
        """Asks the server for the names in an `Any`. Its fields stay by number, but the vault learns the secrets."""
        if schema := self._reflection.answer_about(self._flow, packed.type_name):
            self._learn_by_names(packed, from_client, schema)
            return
        lookup = asyncio.create_task(self._look_up(packed, from_client))
        self._lookups[lookup] = packed, from_client
        lookup.add_done_callback(self._lookups.pop)

    async def _look_up(self, packed: Packed, from_client: bool) -> None:
        schema = None
        with suppress(NoSchema):
            schema = await self._reflection.schema_with(self._flow, packed.type_name)
        self._learn_by_names(packed, from_client, schema)

    def _learn_by_names(self, packed: Packed, from_client: bool, schema: Schema | None) -> None:
        if schema and (named := packed.named(schema)):
            self._writer.learn_from(named, self._listener.client if from_client else self._listener.server)
            for inner in unknown_in(named, schema):
                self._learn_secrets_of(inner, from_client)
        else:
            super()._learn_secrets_of(packed, from_client)

    async def synced(self) -> None:
        while self._lookups:
            await asyncio.wait(list(self._lookups))
        await super().synced()

    @guarded
    def ended(self) -> None:
        for packed, from_client in self._lookups.values():  # the recorder may be stopping
            super()._learn_secrets_of(packed, from_client)
        if self._flow.server_conn.timestamp_tcp_setup is not None:  # the server has seen what came so far
            self._start_streaming()
        super().ended()

    def _write(self, plain: Event) -> None:
        is_answer = plain.sender == self._listener.server
        if is_answer and self.awaits_request:
            self._start_streaming()
        if is_answer and self.awaits_request and (plain.is_last or isinstance(plain, Message)):
            self._answered_early(plain)
        if is_answer and self._deadline.caused(plain.trailers):
            plain = End(0, plain.time, self._listener.client)  # as it is stored when the client is the first to leave
        super()._write(plain)

    def _answered_early(self, answer: Event) -> None:
        """Settles a call of the daemon's whose answer did not wait for the end of the request."""
        if isinstance(answer, End) and answer.error:
            return
        if self._client_streams:
            self.lose(BOTH_WAYS)
        else:
            self.request_done()
