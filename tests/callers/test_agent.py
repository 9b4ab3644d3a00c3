"""A real MCP client, over stdio."""

import asyncio
import sys

from mcp import ClientSession, StdioServerParameters, stdio_client


def test_an_agent_that_publishes_twice_is_told_to_wait(cluster):
    (dibs,) = cluster(None, 1)
    env = {"DIBS_URL": dibs.url, "DIBS_API_KEY": dibs.client.create_key(["publish"]).key}
    command = StdioServerParameters(command=sys.executable, args=["-m", "dibs", "mcp"], env=env)

    async def converse():
        async with stdio_client(command) as streams, ClientSession(*streams) as session:
            await session.initialize()
            tools = {tool.name for tool in (await session.list_tools()).tools}
            assert tools == {
                "publish",
                "wait_for_deployment",
                "get_app",
                "list_alerts",
                "get_alert",
                "silence",
            }

            async def call(tool, **arguments):
                result = await session.call_tool(tool, {"app": "shop", **arguments})
                assert not result.is_error, result.content
                return result.structured_content

            first = await call("publish", slug="shop", revision="a", sequence=2)
            second = await call("publish", slug="shop", revision="a")
            assert (second["outcome"], second["deployment_id"]) == (
                "publish_in_progress",
                first["deployment_id"],
            )
            assert "Wait" in second["next_step"] and "Change nothing" in second["next_step"]
            assert (await call("publish", sequence=1))["outcome"] == "outdated"
            ended = await call("wait_for_deployment", deployment_id=second["deployment_id"])
            assert ended["outcome"] == "succeeded"
            assert (await call("get_app"))["live"]["fence"] == 1
            taken = await session.call_tool("publish", {"app": "rival", "slug": "shop"})
            assert taken.is_error and "Choose another name" in taken.content[0].text
            with dibs.client.build("shop", revision="b"):
                queued = await call("publish", revision="c", force=True, reason="Asked")
                dibs.client.cancel("shop", queued["deployment_id"])
            ended = await call("wait_for_deployment", deployment_id=queued["deployment_id"])
            assert "stopped by dibs dev" in ended["next_step"]
            assert ended["deployment"]["reason"] == "Asked"

    asyncio.run(converse())
