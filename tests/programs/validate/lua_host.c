/* Runs a Lua script with one argument. Linked with liblua5.4.a, it is an interpreter to rewrite. */
#include <lua5.4/lauxlib.h>
#include <lua5.4/lualib.h>

int main(int argc, char **argv)
{
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    lua_newtable(lua);
    lua_pushstring(lua, argv[argc - 1]);
    lua_rawseti(lua, -2, 1);
    lua_setglobal(lua, "arg");
    int has_failed = luaL_dofile(lua, argv[1]);
    lua_close(lua);
    return has_failed;
}
