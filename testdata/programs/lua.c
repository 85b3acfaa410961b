#include <lua5.4/lauxlib.h>
#include <lua5.4/lualib.h>

int main(void)
{
	lua_State *lua = luaL_newstate();
	luaL_openlibs(lua);
	int status = luaL_dostring(lua,
				   "local squares = coroutine.wrap(function() for i = 1, 5 do coroutine.yield(i ^ 2) end end)\n"
				   "for _ = 1, 5 do io.write(squares(), ' ') end\n"
				   "print(pcall(error, 'caught'), ('%.5f'):format(math.sin(1)))\n"
				   "io.stderr:write('to stderr\\n')\n"
				   "os.exit(7)");
	return status;
}
